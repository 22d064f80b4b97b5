"""What a file is, judged by its name."""

import re

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".bmp", ".dib", ".gif", ".webp",
    ".heic", ".heif", ".hif", ".avif", ".jp2", ".j2k", ".pbm", ".pgm", ".ppm", ".pnm", ".tga",
)  # fmt: skip
DICOM_SUFFIXES = (".dcm", ".dicom", ".dic", ".ima")
NIFTI_SUFFIXES = (".nii", ".nii.gz")
# Listed as images although no decoder here reads them, so that they are named and never passed over.
FOREIGN_IMAGE_SUFFIXES = (
    ".svs", ".ndpi", ".czi", ".nd2", ".jxl", ".exr", ".psd", ".svg",
    ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2", ".raf",
)  # fmt: skip
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
TEXT_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".csv.gz", ".tsv.gz", ".txt.gz")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json", ".jsonl.gz", ".ndjson.gz", ".json.gz")
MATRIX_SUFFIXES = (".txt", ".csv", ".tsv", ".npy")
PARQUET_SUFFIXES = (".parquet", ".pq")
STATISTICS_SUFFIXES = (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_JUNK = re.compile(r"\.(?!\.$).*|~\$.*|__macosx|__pycache__|@eadir|\$recycle\.bin|thumbs\.db|desktop\.ini|icon\r", re.I)
_PAPERWORK = re.compile(r"(readme|licen[cs]e)([._-].*)?", re.I)


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES + DICOM_SUFFIXES + NIFTI_SUFFIXES + FOREIGN_IMAGE_SUFFIXES)


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_SUFFIXES)


def is_table(name: str) -> bool:
    suffixes = TEXT_TABLE_SUFFIXES + JSON_SUFFIXES + PARQUET_SUFFIXES + STATISTICS_SUFFIXES + WORKBOOK_SUFFIXES
    return name.lower().endswith(suffixes)


def is_matrix(name: str) -> bool:
    return name.lower().endswith(MATRIX_SUFFIXES)


def is_junk(name: str) -> bool:
    """Whether a file or folder of this name is hidden, or left by an operating system."""
    return bool(_JUNK.fullmatch(name))


def is_paperwork(name: str) -> bool:
    return bool(_PAPERWORK.fullmatch(name)) and not is_image(name)
