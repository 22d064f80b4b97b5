"""Images that Pillow cannot read, or would cut to 8 bits: deep colour, many bands, DICOM and NIfTI."""

import gzip
import math
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import IO

import numpy as np
from PIL import Image

from udgcli.datasets import limits

MIDDLE_SLICE = "Read only the middle slice of NIfTI volumes ({count:,}): {names}. Save others as files to use them."
PHOTOMETRIC_TAG, ORIENTATION_TAG, NO_DATA_TAG = 262, 274, 42113
WHITE_IS_ZERO, RGB = 0, 2
_ALPHA_SAMPLES = {1, 2}


class Refusal(Exception):
    """A whole file that cannot be read as things stand. Its arguments are the cause and the remedy."""


@dataclass(frozen=True)
class Raster:
    values: np.ndarray
    """(height, width, bands)."""
    is_scan: bool = False
    """In a scanner's units, which share one range whether they are stored as integers or floats."""
    has_alpha: bool = False
    """In the last band."""
    is_rgb: bool = False
    """The file says that its first three bands are red, green and blue."""
    is_negative: bool = False
    no_data: str | None = None
    orientation: int = 1
    has_more_pages: bool = False
    remarks: tuple[str, ...] = ()

    @property
    def size(self) -> tuple[int, int]:
        return self.values.shape[1], self.values.shape[0]


def read_tiff(file: IO[bytes], pages_are_bands: bool) -> Raster:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        is_stack = pages_are_bands and page.samplesperpixel == 1 and tiff.series[0].ndim == 3
        chosen = tiff.series[0] if is_stack else page
        _check_size(chosen.shape)
        values = chosen.asarray(maxworkers=1)
        if values.ndim == 3:
            # Without a named axis, as a plain array is saved, the bands are the shortest one.
            named = [chosen.axes.index(axis) for axis in "SC" if axis in chosen.axes]
            values = np.moveaxis(values, named[0] if named else int(np.argmin(values.shape)), -1)
        return Raster(
            np.atleast_3d(values),
            has_alpha=page.samplesperpixel in (2, 4) and bool(_ALPHA_SAMPLES & set(page.extrasamples[-1:])),
            is_rgb=page.photometric == RGB,
            is_negative=page.photometric == WHITE_IS_ZERO,
            no_data=page.tags.valueof(NO_DATA_TAG),
            orientation=int(page.tags.valueof(ORIENTATION_TAG, 1)),
            has_more_pages=not is_stack and tiff.pages.is_multipage,
        )


def read_deep_png(file: IO[bytes], opened: Image.Image) -> Raster:
    from imagecodecs import png_decode

    values = png_decode(file.read())
    return Raster(values, has_alpha=values.shape[2] in (2, 4), orientation=opened.getexif().get(ORIENTATION_TAG, 1))


def read_dicom(file: IO[bytes]) -> Raster:
    """The first frame, in the scanner's units, with higher values brighter."""
    pydicom = _medical("pydicom", "DICOM")
    scan = pydicom.dcmread(file, force=True)
    if "Rows" not in scan:
        raise ValueError("not a DICOM image")
    _check_size((scan.Rows, scan.Columns))
    # The oldest files have no header to name their syntax.
    scan.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    if not pydicom.pixels.get_decoder(syntax := scan.file_meta.TransferSyntaxUID).is_available:
        raise Refusal(f"DICOM compressed as {syntax.name}", "Install a decoder: pip install 'pylibjpeg[all]'")
    stored = pydicom.pixels.pixel_array(scan, index=0)
    has_more_frames = int(scan.get("NumberOfFrames") or 1) > 1
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        stored = pydicom.pixels.apply_color_lut(stored, scan)
    if stored.ndim == 3:
        return Raster(stored[..., :3], has_more_pages=has_more_frames)
    values = stored
    if scan.PhotometricInterpretation == "MONOCHROME1":
        # Many files of 12 bits declare all 16 that they are kept in.
        bits = 12 if scan.BitsStored == 16 and stored.max() < 2**12 else scan.BitsStored
        values = (-1 if scan.PixelRepresentation else 2**bits - 1) - stored.astype(np.int64)
    # Files of several frames keep their slope and intercept further down.
    nested = (item.value[0] for item in scan.iterall() if item.keyword == "PixelValueTransformationSequence")
    values = pydicom.pixels.apply_modality_lut(values, next(nested, scan)).astype(np.float32)
    if isinstance(padding := scan.get("PixelPaddingValue"), int):
        values[stored == padding] = np.nan
    return Raster(values[..., None], is_scan=True, has_more_pages=has_more_frames)


def read_nifti(file: IO[bytes], is_packed: bool) -> Raster:
    """The middle of the stored slices, of the first volume, facing the same way however the axes were stored."""
    nibabel = _medical("nibabel", "NIfTI")
    stream = gzip.GzipFile(fileobj=file, mode="rb") if is_packed else file
    is_second_version = nibabel.Nifti2Header.may_contain_header(stream.read(nibabel.Nifti2Header.sizeof_hdr))
    stream.seek(0)
    volume = (nibabel.Nifti2Image if is_second_version else nibabel.Nifti1Image).from_stream(stream)
    _check_size(volume.shape[:2])
    slices = (*volume.shape, 1)[2]
    place = (slice(None), slice(None), slices // 2, *[0] * len(volume.shape))[: len(volume.shape)]
    axes = nibabel.io_orientation(volume.affine)
    values = nibabel.apply_orientation(np.atleast_3d(volume.dataobj[place]), axes).squeeze(int(axes[2, 0]))
    return Raster(np.rot90(values)[..., None], is_scan=True, remarks=(MIDDLE_SLICE,) * (slices > 1))


def _medical(module: str, what: str) -> ModuleType:
    if find_spec(module) is None:
        raise Refusal(what, "Reading that needs the extra `medical`: pip install 'udgcli[medical]'")
    return import_module(module)


def _check_size(shape: tuple[int, ...]) -> None:
    if math.prod(sorted(shape)[-2:]) > limits.IMAGE_PIXELS or math.prod(shape) > limits.IMAGE_VALUES:
        raise Image.DecompressionBombError
