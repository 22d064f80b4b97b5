import gzip
import io
import tarfile

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image

from tests.datasets.generated import encoded, noise, prepare, read_new, said, write_tree, write_zip
from udgcli import upgrades
from udgcli.common.errors import InputError
from udgcli.datasets.store import Schema
from udgcli.kinds import KINDS
from udgcli.kinds.images import rasters

RAMP = np.linspace(0, 1, 256).reshape(16, 16)
COLOUR = np.dstack([RAMP, RAMP.T, 1 - RAMP])
PADDING_LIMIT = {"PixelPaddingRangeLimit": -2800}
FORMAT_1 = {"ranges": {}, "stretch": False, "encoding": "auto"}
FORMAT_2 = FORMAT_1 | {"resize": "squash", "bands": []}


def pixels(folder, files, **values):
    """The stored pictures by id, after checking that new samples get the same."""
    store = prepare(write_tree(folder / "source", files), **values)
    found = dict(zip(store.index.ids, np.array(store.samples, int), strict=True))
    assert all(np.array_equal(found[name], new) for name, new in zip(*read_new(store, folder / "source"), strict=True))
    return {name: picture.transpose(1, 2, 0).squeeze() for name, picture in found.items()}, store


def as_an_old_model_reads(folder, reading, channels):
    meta = {"format_version": 2, "kind": "images", "shape": [channels, 16, 16], "reading": dict(reading)}
    ((_, samples),) = KINDS["images"].source(folder, Schema(**upgrades.store(meta))).read()
    return samples


def is_near(picture, expected):
    return np.abs(picture - expected * 255).max() <= 1


def tiff(values, dtype, no_data=None, **options):
    buffer = io.BytesIO()
    tags = [(42113, "s", 0, no_data)] if no_data else []
    tifffile.imwrite(buffer, values.astype(dtype), extratags=tags, **options)
    return buffer.getvalue()


def dicom(values, dtype="u2", photometric="MONOCHROME2", bits=16, **tags):
    scan, buffer = pydicom.Dataset(), io.BytesIO()
    scan.SOPClassUID = pydicom.uid.CTImageStorage
    scan.set_pixel_data(np.rint(values).astype(dtype), photometric, bits)
    scan.update(tags)
    scan.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        tiff(COLOUR * 4095, "u2", photometric="rgb"),
        tiff(COLOUR * 4095, "u2", photometric="rgb", compression="lzw", byteorder=">"),
        tiff(COLOUR.transpose(2, 0, 1) * 4095, "u2", photometric="rgb", planarconfig="separate"),
        tiff(COLOUR * 4095, "u2", photometric="minisblack", planarconfig="contig"),
        tiff(COLOUR.transpose(2, 0, 1) * 255, "u1", photometric="minisblack", planarconfig="separate"),
        tiff(np.dstack([COLOUR * 4095, np.full((16, 16), 65535)]), "u2", photometric="rgb"),
        tiff(COLOUR, "f4", photometric="rgb"),
        tiff(COLOUR, "f8", photometric="rgb", bigtiff=True),
        bytes(imagecodecs.png_encode((COLOUR * 4095).astype("u2"))),
    ],
    ids=range(9),
)
def test_deep_colour_is_scaled_as_grey_is(tmp_path, content):
    found, store = pixels(tmp_path, {"1.tif": content})
    assert is_near(found["1.tif"], COLOUR)
    assert "alpha" not in said(store)


def test_deep_colour_opened_in_python_is_read_whole(tmp_path):
    _, store = pixels(tmp_path, {"1.tif": tiff(COLOUR * 4095, "u2", photometric="rgb")})
    assert np.array_equal(read_new(store, [Image.open(tmp_path / "source/1.tif")])[1], store.samples)


def test_a_model_of_format_1_keeps_seeing_what_it_was_trained_on(tmp_path):
    deep, holed = (COLOUR * 4095).astype("u2"), np.where(RAMP < 0.5, -100, 100)
    write_tree(tmp_path, {"1.tif": tiff(deep, "u2", photometric="rgb"), "2.tif": tiff(holed, "f4", "-100")})
    reading = FORMAT_1 | {"ranges": {"float": [-200, 100]}}
    samples = as_an_old_model_reads(tmp_path, reading, 3)
    assert np.array_equal(samples[0].transpose(1, 2, 0), deep >> 8)
    assert set(samples[1].flat) == {85, 255}


@pytest.mark.parametrize(
    ("old", "white"),
    [({"stretch": True}, 3000), ({"ranges": {kind: [0, 1000] for kind in ("integer", "float", "scan")}}, 1000)],
)
def test_an_old_model_keeps_its_pixel_range(tmp_path, old, white):
    write_tree(tmp_path, {"1.tif": tiff(RAMP * 3000, "u2")})
    assert is_near(as_an_old_model_reads(tmp_path, FORMAT_2 | old, 1)[0, 0], (RAMP * 3000 / white).clip(0, 1))


@pytest.mark.parametrize("name", ["1.tif", "1.png"])
def test_a_fourth_band_that_passes_for_alpha_is_left_out(tmp_path, name):
    image = Image.fromarray(np.rint(np.dstack([COLOUR, RAMP / 2 + 0.2]) * 255).astype("u1"))
    found, store = pixels(tmp_path, {name: encoded(image, "PNG" if "png" in name else "TIFF")})
    assert is_near(found[name], COLOUR)
    assert "`bands`" in said(store)
    assert is_near(pixels(tmp_path, {}, bands=[4])[0][name], RAMP / 2 + 0.2)


@pytest.mark.parametrize("planar", ["contig", "separate", None])
def test_many_bands_need_the_setting(tmp_path, planar, capfd):
    values = np.dstack([np.zeros((16, 16, 10)), COLOUR[..., ::-1]]) * 4095
    values = values if planar == "contig" else values.transpose(2, 0, 1)
    files = {"1.tif": tiff(values, "u2", photometric="minisblack", planarconfig=planar)}
    if planar:
        with pytest.raises(InputError, match=r"1\.tif \(13 bands\)\. Set `bands`"):
            pixels(tmp_path, files)
    assert is_near(pixels(tmp_path, files, bands=[13, 12, 11])[0]["1.tif"], COLOUR)
    with pytest.raises(InputError, match=r"13 bands.*`bands: \[14\]`"):
        pixels(tmp_path, {}, bands=[14])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("dtype", "gap", "tag"),
    [
        ("f4", -9999, "-9999"),
        ("f8", -9999, "-9999.0"),
        ("f4", np.finfo("f4").min, "-3.40282e+38"),
        ("f8", np.finfo("f8").min, "-1.7976931348623157e+308"),
        ("f4", np.nan, "nan"),
        ("i2", -32768, "-32768"),
        ("u2", 65535, "65535"),
    ],
)
def test_no_data_is_left_out_of_the_range(tmp_path, dtype, gap, tag):
    found, _ = pixels(tmp_path, {"1.tif": tiff(np.where(RAMP < 0.1, gap, RAMP * 1023), dtype, tag)})
    assert is_near(found["1.tif"], np.where(RAMP < 0.1, 0, RAMP))


def test_dicom_looks_alike_however_it_is_stored(tmp_path):
    units = RAMP * 2040 - 1000
    files = {
        "a/signed.dcm": dicom(units, "i2"),
        "b/shifted.DCM": dicom(units + 1024, RescaleSlope=1, RescaleIntercept=-1024),
        "c/IM0001": dicom((units + 1000) * 2, RescaleSlope=0.5, RescaleIntercept=-1000),
        "d/1.2.840.7": dicom(3095 - units, "u2", "MONOCHROME1", 12, RescaleSlope=1, RescaleIntercept=-1000),
        "e/range.ima": dicom(np.where(RAMP == 0, -2900, units), "i2", PixelPaddingValue=-3000, **PADDING_LIMIT),
        "f/padded.dcm": dicom(np.where(RAMP == 0, -3000, units), "i2", PixelPaddingValue=-3000),
        "g/frames.dcm": dicom(np.stack([units, units.T]), "i2"),
    }
    found, store = pixels(tmp_path, files | {"DICOMDIR": bytes(128) + b"DICM"})
    assert [name for name in files if not is_near(found[name], RAMP)] == []
    assert "several (1): g/frames.dcm" in said(store)
    assert np.array_equal(prepare(write_zip(tmp_path / "x.zip", files)).samples, store.samples)


@pytest.mark.parametrize("white", [4095, 65535])
def test_dicom_negatives_of_one_site_share_one_depth(tmp_path, white):
    shades = {"whole.dcm": RAMP, "bright.dcm": 1 - RAMP / 20}
    found, _ = pixels(tmp_path, {name: dicom(white * (1 - s), "u2", "MONOCHROME1") for name, s in shades.items()})
    assert [name for name in shades if not is_near(found[name], shades[name])] == []


def test_a_dicom_negative_is_turned_after_its_lookup_table(tmp_path):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [256, 0, 16])
    table.add_new("LUTData", "US", np.rint(RAMP.ravel() ** 2 * 4095).astype(int).tolist())
    found, _ = pixels(tmp_path, {"1.dcm": dicom(RAMP * 255, "u1", "MONOCHROME1", 8, ModalityLUTSequence=[table])})
    assert is_near(found["1.dcm"], 1 - RAMP**2)


def test_jpeg_of_12_bits_is_read_or_gets_a_remedy(tmp_path):
    content = bytes(imagecodecs.jpeg8_encode((RAMP * 4000).astype("u2"), 100, bitspersample=12))
    assert is_near(pixels(tmp_path, {"1.jpg": content})[0]["1.jpg"], RAMP * 4000 / 4095)
    scan, buffer = pydicom.dcmread(io.BytesIO(dicom(RAMP * 4000, bits=12))), io.BytesIO()
    scan.file_meta.TransferSyntaxUID = pydicom.uid.JPEGExtended12Bit
    scan.PixelData = pydicom.encaps.encapsulate([content])
    scan.save_as(buffer)
    with pytest.raises(InputError, match="pylibjpeg"):
        pixels(tmp_path, {"2.dcm": buffer.getvalue()})


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("i2", -900, 900), ("i4", -1e5, 1e5), ("f4", -1, 1), ("i1", -128, 127), ("u4", 0, 4e9)],
)
def test_a_compressed_big_endian_tiff_keeps_its_values(tmp_path, dtype, low, high):
    content = tiff(np.round(low + RAMP * (high - low), 6), dtype, compression="zlib", byteorder=">")
    assert is_near(pixels(tmp_path, {"1.tif": content})[0]["1.tif"], RAMP)


def test_the_rows_of_a_stack_are_never_its_bands(tmp_path):
    stack = np.zeros((40, 16, 16))
    stack[30] = RAMP * 4095
    files = {
        "slices.tif": tiff(stack, "u2", imagej=True, metadata={"axes": "ZYX"}),
        "first.tif": tiff(stack, "u2"),
    }
    assert all(is_near(picture, RAMP) for picture in pixels(tmp_path, files, bands=[31])[0].values())


def test_an_array_with_its_bands_last_is_not_read_as_pages(tmp_path):
    files = {"1.tif": tiff(np.dstack([COLOUR, RAMP, RAMP]) * 255, "u1")}
    with pytest.raises(InputError, match="5 bands"):
        pixels(tmp_path, files)
    assert is_near(pixels(tmp_path, files, bands=[1, 2, 3])[0]["1.tif"], COLOUR)


def test_no_data_is_black_in_8_bits_too(tmp_path):
    is_gap = (RAMP > 0.9)[..., None]
    colours = np.tile(np.arange(256) * 257, (3, 1)).astype("u2")
    files = {
        "colour.tif": tiff(np.where(is_gap, 255, np.rint(COLOUR * 255)), "u1", "255", photometric="rgb"),
        "palette.tif": tiff(np.where(is_gap[..., 0], 255, np.rint(RAMP * 255)), "u1", "255", colormap=colours),
    }
    found, _ = pixels(tmp_path, files)
    assert is_near(found["colour.tif"], np.where(is_gap, 0, COLOUR))
    assert is_near(found["palette.tif"], np.where(is_gap, 0, RAMP[..., None]))
    assert (as_an_old_model_reads(tmp_path / "source", FORMAT_2, 3)[:, :, -1] == 255).all()


def test_nifti_faces_as_dicom_does_however_its_axes_are_stored(tmp_path):
    # DICOM's columns run to the patient's left, its rows to the back, and its slices to the head.
    volume = np.zeros((16, 16, 4), "f4")
    volume[:, :, 2] = RAMP.T * 1023
    scan = nibabel.Nifti1Image(volume, np.diag([-1, -1, 1, 1]))
    turns = {"same": [[0, 1], [1, 1], [2, 1]], "down": [[0, 1], [1, 1], [2, -1]], "side": [[2, -1], [0, 1], [1, -1]]}
    found, _ = pixels(tmp_path, {f"{name}.nii": scan.as_reoriented(turn).to_bytes() for name, turn in turns.items()})
    assert [name for name, picture in found.items() if not is_near(picture, RAMP)] == []
    reading = FORMAT_2 | {"ranges": {"scan": [0, 1023]}}
    assert is_near(as_an_old_model_reads(tmp_path / "source/same.nii", reading, 1)[0, 0], np.fliplr(RAMP))


def test_colour_dicom(tmp_path):
    assert is_near(pixels(tmp_path, {"1.dcm": dicom(COLOUR * 255, "u1", "RGB", 8)})[0]["1.dcm"], COLOUR)


def test_nifti_gives_its_middle_slice_facing_one_way(tmp_path):
    volume = np.zeros((16, 16, 5), "f4")
    volume[:, :, 2] = np.rot90(RAMP, -1)[::-1] * 1023
    files = {
        "plain.nii": nibabel.Nifti1Image(volume, np.eye(4)).to_bytes(),
        "mirrored.nii.gz": gzip.compress(nibabel.Nifti1Image(volume[::-1], np.diag([-1, 1, 1, 1])).to_bytes()),
        "series.nii": nibabel.Nifti2Image(np.stack([volume, -volume], -1).astype("i2"), np.eye(4)).to_bytes(),
        "slice.nii": nibabel.Nifti1Image(volume[:, :, 2], np.eye(4)).to_bytes(),
    }
    found, store = pixels(tmp_path, files)
    assert [name for name in files if not is_near(found[name], RAMP)] == []
    assert "middle slice of NIfTI volumes (3)" in said(store)


@pytest.mark.parametrize(("name", "content"), [("1.dcm", dicom(RAMP)), ("1.nii", b"header")], ids=range(2))
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, content):
    monkeypatch.setattr(rasters, "find_spec", lambda module: None)
    with pytest.raises(InputError, match=r"pip install 'udgcli\[medical\]'\.$"):
        pixels(tmp_path, {name: content})


def test_crop_and_pad_keep_the_proportions(tmp_path):
    square = np.asarray(noise("square"))
    wide = {"1.png": encoded(Image.fromarray(np.pad(square, ((0, 0), (8, 8), (0, 0)))))}
    assert np.array_equal(pixels(tmp_path, wide, resize="crop")[0]["1.png"], square)
    padded = pixels(tmp_path, wide, resize="pad", image_size=32)[0]["1.png"]
    assert np.array_equal(padded, np.pad(square, ((8, 8), (8, 8), (0, 0))))


def test_a_sparse_tar_member_is_refused(tmp_path):
    content = encoded(noise("1"))
    info = tarfile.TarInfo("a/1.png")
    info.size, info.pax_headers = len(content), {"GNU.sparse.map": f"0,{len(content)}", "GNU.sparse.size": "9999"}
    with tarfile.open(tmp_path / "x.tar", "w") as archive:
        archive.addfile(info, io.BytesIO(content))
    with pytest.raises(InputError, match=r"a/1\.png .* sparse"):
        prepare(tmp_path / "x.tar")
