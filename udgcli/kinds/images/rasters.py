"""Images that Pillow cannot read, or would cut to 8 bits: deep colour, many bands, DICOM and NIfTI."""

import gzip
import math
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import IO, Any

import numpy as np
from PIL import Image

from udgcli.datasets import limits
from udgcli.kinds.images.conventions import Conventions

MIDDLE_SLICE = "Read only the middle slice of NIfTI volumes ({count:,}): {names}. Save others as files to use them."
PHOTOMETRIC_TAG, ORIENTATION_TAG, NO_DATA_TAG = 262, 274, 42113
WHITE_IS_ZERO, RGB = 0, 2
_ALPHA_SAMPLES = {1, 2}
# Slices this many times thicker than their pixels are wide show in which plane a volume was acquired.
THICK_SLICES = 1.5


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


def read_tiff(file: IO[bytes], pages_are_bands: bool, conventions: Conventions) -> Raster:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        page, series = tiff.pages.first, tiff.series[0]
        is_stack = page.samplesperpixel == 1 and series.ndim == 3
        if is_stack and not pages_are_bands:
            # Other stacks are slices, frames or the pages of a document, and their first stands for them.
            has_channels = "C" in series.axes or _band_axis(series.axes, series.shape, conventions) == 2
            is_stack = has_channels and conventions.band_axis == "named"
        chosen = series if is_stack else page
        _check_size(chosen.shape)
        values = chosen.asarray(maxworkers=1)
        if values.ndim == 3:
            values = np.moveaxis(values, _band_axis(chosen.axes, values.shape, conventions), -1)
        return Raster(
            np.atleast_3d(values),
            has_alpha=page.samplesperpixel in (2, 4) and bool(_ALPHA_SAMPLES & set(page.extrasamples[-1:])),
            is_rgb=page.photometric == RGB,
            is_negative=page.photometric == WHITE_IS_ZERO,
            no_data=page.tags.valueof(NO_DATA_TAG),
            orientation=int(page.tags.valueof(ORIENTATION_TAG, 1)),
            has_more_pages=not is_stack and tiff.pages.is_multipage,
        )


def _band_axis(axes: str, shape: tuple[int, ...], conventions: Conventions) -> int:
    for name in "SC":
        if name in axes:
            return axes.index(name)
    if conventions.band_axis == "shortest":
        return int(np.argmin(shape))
    # A plain array is saved without names for its axes, and may well be (height, width, bands).
    first, middle, last = shape
    is_last_apart = last < min(first, middle) and abs(first - middle) < middle - last
    is_last_short = 2 * last <= min(first, middle)
    return 2 if axes[0] == "Q" and (is_last_apart or is_last_short) else 0


def read_deep_jpeg(file: IO[bytes]) -> Raster:
    from imagecodecs import jpeg8_decode

    return Raster(np.atleast_3d(jpeg8_decode(file.read())))


def read_deep_png(file: IO[bytes], opened: Image.Image) -> Raster:
    from imagecodecs import png_decode

    values = png_decode(file.read())
    return Raster(values, has_alpha=values.shape[2] in (2, 4), orientation=opened.getexif().get(ORIENTATION_TAG, 1))


def read_dicom(file: IO[bytes], conventions: Conventions) -> Raster:
    """The first frame, in the scanner's units."""
    pydicom = _medical("pydicom", "DICOM")
    scan = pydicom.dcmread(file, force=True)
    if "Rows" not in scan:
        raise ValueError("not a DICOM image")
    _check_size((scan.Rows, scan.Columns))
    # The oldest files have no header to name their syntax.
    scan.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    syntax = scan.file_meta.TransferSyntaxUID
    decoder = pydicom.pixels.get_decoder(syntax)
    # Pillow offers to decode this syntax, and then fails at more than 8 bits.
    is_deep_jpeg = syntax == pydicom.uid.JPEGExtended12Bit and scan.BitsStored > 8
    if not decoder.is_available or (is_deep_jpeg and "pylibjpeg" not in decoder.available_plugins):
        raise Refusal(f"DICOM compressed as {syntax.name}", "Install a decoder: pip install 'pylibjpeg[all]'")
    stored = pydicom.pixels.pixel_array(scan, index=0)
    has_more_frames = int(scan.get("NumberOfFrames") or 1) > 1
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        stored = pydicom.pixels.apply_color_lut(stored, scan)
    if stored.ndim == 3:
        return Raster(stored[..., :3], has_more_pages=has_more_frames)
    # Files of several frames keep their slope and intercept further down.
    nested = (item.value[0] for item in scan.iterall() if item.keyword == "PixelValueTransformationSequence")
    modality = next(nested, scan)
    values, is_negative = stored, scan.PhotometricInterpretation == "MONOCHROME1"
    if is_negative and (white := _stored_white(scan, modality, stored, conventions)) is not None:
        values, is_negative = white - stored.astype(np.int64), False
    values = pydicom.pixels.apply_modality_lut(values, modality).astype(np.float32)
    if isinstance(padding := scan.get("PixelPaddingValue"), int):
        limit = scan.get("PixelPaddingRangeLimit")
        if not isinstance(limit, int) or conventions.dicom_padding == "value":
            limit = padding
        values[(stored >= min(padding, limit)) & (stored <= max(padding, limit))] = np.nan
    return Raster(values[..., None], is_scan=True, is_negative=is_negative, has_more_pages=has_more_frames)


def _stored_white(scan: Any, modality: Any, stored: np.ndarray, conventions: Conventions) -> int | None:
    """What a negative's stored values are taken from, to give it the units of a positive.

    None where it can only be turned once it is scaled: a lookup table is not linear, and many files of 12 bits
    declare all 16 that they are kept in.
    """
    is_depth_unsure = scan.BitsStored == 16 and not scan.PixelRepresentation
    if conventions.monochrome1 == "inverted last" and (is_depth_unsure or "ModalityLUTSequence" in modality):
        return None
    if scan.PixelRepresentation:
        return -1
    bits = 12 if is_depth_unsure and stored.max() < 2**12 else scan.BitsStored
    return int(2**bits - 1)


def read_nifti(file: IO[bytes], is_packed: bool, conventions: Conventions) -> Raster:
    """The middle slice of the first volume, facing as DICOM's do, however the axes were stored."""
    nibabel = _medical("nibabel", "NIfTI")
    stream = gzip.GzipFile(fileobj=file, mode="rb") if is_packed else file
    is_second_version = nibabel.Nifti2Header.may_contain_header(stream.read(nibabel.Nifti2Header.sizeof_hdr))
    stream.seek(0)
    volume = (nibabel.Nifti2Image if is_second_version else nibabel.Nifti1Image).from_stream(stream)
    shape, orientation = (*volume.shape, 1)[:3], nibabel.io_orientation(volume.affine)
    _check_size(shape)
    is_as_dicom = conventions.nifti == "as dicom"
    axis = _slice_axis(shape, nibabel.affines.voxel_sizes(volume.affine), orientation) if is_as_dicom else 2
    direction, sign = orientation[axis]
    middle = shape[axis] // 2
    if is_as_dicom and sign < 0:
        middle = shape[axis] - 1 - middle
    place: list[slice | int] = [slice(None)] * 3 + [0] * volume.ndim
    place[axis] = slice(middle, middle + 1)
    slab = np.atleast_3d(volume.dataobj[tuple(place[: volume.ndim])])
    values = np.rot90(nibabel.apply_orientation(slab, orientation).squeeze(int(direction)))
    if is_as_dicom:
        values = np.fliplr(values)
    return Raster(values[..., None], is_scan=True, remarks=(MIDDLE_SLICE,) if shape[axis] > 1 else ())


def _slice_axis(shape: tuple[int, ...], spacing: np.ndarray, orientation: np.ndarray) -> int:
    """The stored axis across the plane of acquisition where that shows, and otherwise the one from foot to head."""
    if 1 in shape:
        return shape.index(1)
    if spacing.max() >= THICK_SLICES * np.median(spacing):
        return int(spacing.argmax())
    return int(orientation[:, 0].argmax())


def _medical(module: str, what: str) -> ModuleType:
    if find_spec(module) is None:
        raise Refusal(what, "Reading that needs the extra `medical`: pip install 'udgcli[medical]'")
    return import_module(module)


def _check_size(shape: tuple[int, ...]) -> None:
    if math.prod(sorted(shape)[-2:]) > limits.IMAGE_PIXELS or math.prod(shape) > limits.IMAGE_VALUES:
        raise Image.DecompressionBombError
