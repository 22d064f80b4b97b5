import base64
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.datasets.generated import encoded, noise, picture_files, prepare, read_new, said, write_tree
from udgcli.common.errors import InputError
from udgcli.settings.loading import build_settings

RAMP = np.linspace(0, 1, 256).reshape(16, 16)
# 64 x 64, red on the left and blue on the right.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAVZtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAACJpbG9jAAAA"
    "AERAAAEAAQAAAAABegABAAAAAAAAAC0AAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABodmMxAAAAAA5waXRtAAAAAAABAAAA1mlwcnAAAAC3"
    "aXBjbwAAAHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQArQgEBA3AAAAMAkAAAAwAA"
    "AwAeoCCBBZbqSSmubgIaDAgAAAMAyAAAAwAIQGIAAQAHRAHBcrAiQAAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAABAAAAAQAAAABBw"
    "aXhpAAAAAAMICAgAAAAXaXBtYQAAAAAAAAABAAEEgQIDBAAAADVtZGF0AAAAKSgBrwngITl1X//9GN///CNPIftcr2f//VWXHf4V/n/+zfI9V/X/"
    "8fv8"
)


def pixels(folder, files, **values):
    store = prepare(write_tree(folder / "source", files), **values)
    return dict(zip(store.index.ids, np.array(store.samples, int), strict=True)), store


def deep(values, dtype, image_format="TIFF", **options):
    return encoded(Image.fromarray(values.astype(dtype)), image_format, **options)


@pytest.mark.parametrize(
    ("values", "dtype", "image_format"),
    [
        (RAMP * 65535, "<u2", "PNG"),
        (RAMP * 65535, "<u2", "TIFF"),
        (RAMP * 65535, ">u2", "TIFF"),
        (RAMP * 4095, "<u2", "PNG"),
        (RAMP * 4000 - 1000, "i4", "TIFF"),
        (RAMP, "f4", "TIFF"),
        (RAMP * 255, "f4", "TIFF"),
        (RAMP * 1.5, "f4", "TIFF"),
        (RAMP * 1e-3, "f4", "TIFF"),
        (RAMP * 2 - 1, "f4", "TIFF"),
    ],
)
def test_a_deep_ramp_stays_a_ramp(tmp_path, values, dtype, image_format):
    found, _ = pixels(tmp_path, {f"ramp.{image_format}": deep(values, dtype, image_format)})
    assert np.abs(found[f"ramp.{image_format}"] - RAMP * 255).max() <= 1


def test_deep_images_share_one_scale_with_new_ones(tmp_path):
    found, store = pixels(tmp_path, {"bright.tif": deep(RAMP * 4095, "u2"), "dim.tif": deep(RAMP * 1023, "u2")})
    assert (found["bright.tif"].max(), found["dim.tif"].max()) == (255, 64)
    assert np.array_equal(read_new(store, tmp_path / "source/dim.tif")[1][0], found["dim.tif"])
    assert pixels(tmp_path, {}, pixel_range="each")[0]["dim.tif"].max() == 255
    assert pixels(tmp_path, {}, pixel_range=[0, 1705])[0]["dim.tif"].max() == 153


def test_a_new_image_outside_the_range_is_named(tmp_path, capsys):
    _, store = pixels(tmp_path, {"1.tif": deep(RAMP * 4095, "u2")})
    read_new(store, write_tree(tmp_path / "new", {"hot.tif": deep(RAMP * 5000, "u2")}))
    assert "hot.tif" in capsys.readouterr().err


def test_a_16_bit_scan_where_zero_is_white_is_turned_positive(tmp_path):
    positive = deep(RAMP * 65535, "u2")
    tag = struct.pack("<HHI", 262, 3, 1)
    found, _ = pixels(tmp_path, {"scan.tif": positive.replace(tag + b"\1\0", tag + b"\0\0")})
    assert np.abs(found["scan.tif"] - (1 - RAMP) * 255).max() <= 1


def test_strokes_on_a_transparent_ground_equal_strokes_on_white(tmp_path):
    def drawing(mode, ground, ink):
        image = Image.new(mode, (16, 16), ground)
        ImageDraw.Draw(image).line((0, 0, 15, 12), ink)
        return image

    palette = drawing("P", 0, 1)
    palette.putpalette([0] * 6)
    files = {
        "white.png": encoded(drawing("L", 255, 0)),
        "rgba.png": encoded(drawing("RGBA", (0, 0, 0, 0), (0, 0, 0, 255))),
        "la.png": encoded(drawing("LA", (0, 0), (0, 255))),
        "palette.png": encoded(palette, transparency=0),
        "fax.tif": encoded(drawing("1", 1, 0), "TIFF", compression="group4"),
    }
    found, store = pixels(tmp_path, files)
    assert store.meta.shape == [1, 16, 16]
    assert [name for name in files if not np.array_equal(found[name], found["white.png"])] == []


def test_every_format_gives_the_upright_picture(tmp_path):
    upright = Image.new("RGB", (64, 32), (200, 30, 30))
    upright.paste((30, 30, 200), (32, 0, 64, 32))
    turned, exif = upright.transpose(Image.Transpose.ROTATE_90), Image.Exif()
    exif[274] = 6
    files = {
        "plain.png": encoded(upright),
        "phone.JPG": encoded(turned, "JPEG", exif=exif, quality=95),
        "turned.tiff": encoded(turned, "TIFF", exif=exif),
        "print.jpeg": encoded(upright.convert("CMYK"), "JPEG", quality=95),
        "stereo.jpg": encoded(upright, "MPO", save_all=True, append_images=[noise("depth")], quality=95),
        "web.webp": encoded(upright, "WEBP", lossless=True),
        "old.bmp": encoded(upright, "BMP"),
        "misnamed.jpg": encoded(upright),
        "phone.HEIC": HEIC,
    }
    found, store = pixels(tmp_path, files | {"grey.png": encoded(upright.convert("L"))}, image_size=16)
    assert [name for name in files if np.abs(found[name] - found["plain.png"]).mean() > 4] == []
    assert found["grey.png"].shape == (3, 16, 16)
    assert "first page" not in said(store)


def test_the_first_of_several_pages_is_read_with_a_notice(tmp_path):
    found, store = pixels(
        tmp_path, {"scan.tif": encoded(noise("1"), "TIFF", save_all=True, append_images=[noise("2")])}
    )
    assert np.array_equal(found["scan.tif"].transpose(1, 2, 0), noise("1"))
    assert "first page or frame of files that have several (1): scan.tif" in said(store)


def test_unreadable_files_are_all_named_or_else_skipped_and_counted(tmp_path):
    broken = {
        "a/cat/cut.jpg": encoded(noise("cut", 64), "JPEG")[:1500],
        "a/cat/0-empty.png": b"",
        "b/dog/text.jpg": b"<html>",
        "b/dog/scan.dcm": b"DICM",
    }
    source = write_tree(tmp_path / "messy", picture_files() | broken)
    with pytest.raises(InputError, match="skip_unreadable") as error:
        prepare(source)
    assert all(name in str(error.value) for name in broken)
    store = prepare(source, skip_unreadable=True)
    assert store.meta.fingerprint == prepare(write_tree(tmp_path / "clean", picture_files())).meta.fingerprint
    assert "4 of 12 images" in said(store)
    assert str(tmp_path) not in (store.path / "meta.json").read_text()


@pytest.mark.parametrize("side", [15_000, 60_000])
def test_an_image_past_the_pixel_limit_is_refused_by_its_header(tmp_path, side):
    small = encoded(noise("small"))
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    with pytest.raises(InputError, match=r"huge\.png \(past the limit of 200,000,000 pixels"):
        pixels(tmp_path, {"huge.png": small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]})


@pytest.mark.parametrize(
    ("sides", "pretrained", "size"),
    [((4, 4, 90), False, 16), ((20, 28, 300), False, 28), ((300,), False, 64), ((300,), True, 224)],
)
def test_auto_size_is_the_median_shorter_side_within_bounds(tmp_path, sides, pretrained, size):
    files = {f"{n}.png": encoded(Image.new("RGB", (side * 2, side), "red")) for n, side in enumerate(sides)}
    assert pixels(tmp_path, files, pretrained=pretrained)[1].meta.shape == [3, size, size]


@pytest.mark.parametrize("values", [{"channels": 2}, {"pixel_range": [5, 1]}, {"encoding": "klingon"}])
def test_impossible_settings_are_refused(values):
    with pytest.raises(InputError, match=f"The setting {next(iter(values))} cannot be"):
        build_settings(values)
