"""Choices in reading images that have changed between releases."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Conventions:
    """The defaults are today's. A model records those of its training, and reads new images by them."""

    deep_colour: Literal["whole", "top byte"] = "whole"
    """What is read of colour images with more than 8 bits to a band."""
    no_data: Literal["black", "black if deep", "ignored"] = "black"
    """A GeoTIFF's no-data value."""
    partial_alpha: Literal["dropped", "blended"] = "dropped"
    """A last band that passes for transparency, and is partial nearly everywhere."""
    grey_tiff: Literal["tifffile", "pillow"] = "tifffile"
    """Who reads deep or signed TIFFs of one band. Pillow gets some signs and byte orders wrong."""
    band_axis: Literal["named", "shortest"] = "named"
    """Which axis of a TIFF stack holds its bands."""
    monochrome1: Literal["inverted last", "inverted first"] = "inverted last"
    """Whether a DICOM negative is turned after its Modality LUT, or before it and at a depth guessed for each image."""
    dicom_padding: Literal["range", "value"] = "range"
    """Whether PixelPaddingRangeLimit counts."""
    nifti: Literal["as dicom", "as stored"] = "as dicom"
    """`as stored` takes the third axis for the slices, and shows the patient's right on the right."""
