"""Settings that decide what the prepared store holds."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from udgcli.settings.base import Auto, Count, Group, Items, Share, SomeItems, Text

EVERY_COLUMN = "*"


def _check_channels(channels: int) -> int:
    if channels not in (1, 3):
        raise ValueError("it should be 1 or 3")
    return channels


def _check_bands(bands: list[int]) -> list[int]:
    if len(bands) not in (0, 1, 3):
        raise ValueError("it should list one band or three")
    return bands


def _check_range(ends: list[float]) -> list[float]:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError("it should be [low, high]")
    return ends


def _check_window(points: int) -> int:
    if points and points < 4:
        raise ValueError("it counts time points, and should be 4 or more, or 0 for whole recordings")
    return points


def _check_encoding(name: str) -> str:
    try:
        if name != "auto":
            b"a".decode(name, "replace")
    except LookupError:
        raise ValueError("it should be auto or the name of an encoding, such as cp1251 or shift_jis") from None
    return name


class DataSettings(Group):
    title = "Data"

    dataset: str = "mnist-c"
    """mnist-c, rotated-mnist, site-looks, images, table, graphs, series or texts."""
    source: Text = ""
    """Your data. With `digits: full`, a folder of idx files, or empty to download them."""
    digits: Literal["embedded", "full"] = "embedded"
    """embedded (5,000 digits, offline) or full (60,000)."""
    angles: Annotated[SomeItems[Annotated[int, Field(ge=0, lt=360)]], Field(min_length=2)] = [0, 30, 60, 90]
    """The clockwise rotation of each rotated-mnist domain, in degrees."""
    sites: Annotated[int, Field(ge=1, le=2000)] = 48
    """The number of sites in site-looks, besides the domain `new`."""
    look_strength: Share = 1.0
    """How far the sites of site-looks differ, from 0 (all are white on black) to 1."""
    image_size: Auto | Annotated[int, Field(ge=8, le=1024)] = "auto"
    """The stored square's side, from 8. auto: the images' own, up to 64 (224 with pretrained weights)."""
    channels: Auto | Annotated[int, AfterValidator(_check_channels)] = "auto"
    """1 or 3. auto: 1 where every image is grey."""
    pixel_range: Literal["auto", "each"] | Annotated[list[float], AfterValidator(_check_range)] = "auto"
    """Black and white in images of over 8 bits: auto (one range that holds them all), each, or [low, high]."""
    resize: Literal["squash", "crop", "pad"] = "squash"
    """How an image becomes square: squash, crop (its centre) or pad (with black)."""
    bands: Annotated[Items[Annotated[int, Field(ge=1, le=10_000)]], AfterValidator(_check_bands)] = []
    """The one or three bands to take from each image, counted from 1. Empty reads it as it is."""
    ignore_files: Items[str] = []
    """Globs of image files to leave out, such as ['*_mask.png']."""
    task: Literal["classification", "regression"] = "classification"
    """classification, or regression where labels are numbers."""
    classes: Items[str] = []
    """Keep only these classes. Empty keeps all."""
    data_seed: Annotated[int, Field(ge=0)] = 0
    """The seed of the splits and of the synthetic domains."""
    splits: bool = True
    """Keep a tenth of each domain for validation, and a tenth for testing. false trains on every row."""
    skip_unreadable: bool = False
    """Skip and count broken images and graphs instead of stopping."""
    layout: Literal["auto", "domain/class", "class/domain", "domain", "class", "flat"] = "auto"
    """What the folder levels mean: auto, domain/class, class/domain, domain, class or flat."""
    split_lists: bool | str = False
    """Take the splits from list files beside the images: false, true, or a glob that picks the lists."""
    encoding: Annotated[str, AfterValidator(_check_encoding)] = "auto"
    """Of text files and file names that are not Unicode. auto: cp1252, or cp437 for the names in a zip."""


def _by_column(value: Any) -> Any:
    """Accept `[a, b]`, `{column: [a]}` and lists that mix the two."""
    merged: dict[str, list[Any]] = {}
    for entry in value if isinstance(value, list) else [] if value is None else [value]:
        for column, spellings in (entry if isinstance(entry, dict) else {EVERY_COLUMN: entry}).items():
            merged.setdefault(column, []).extend(spellings if isinstance(spellings, list) else [spellings])
    return merged


def _as_texts(value: Any, depth: int = 2) -> Any:
    """Python may give True or 1.5 for a cell."""
    if depth == 0:
        return "" if value is None else str(value)
    if not isinstance(value, dict):
        return value or {}
    return {str(key): _as_texts(inner, depth - 1) for key, inner in value.items()}


class TableSettings(Group):
    title = "Tables and manifests"

    domain_column: Text = "auto"
    """The site's column. auto looks for a usual name; empty means one domain."""
    label_column: Text = "auto"
    """The label's column. auto looks for a usual name; empty means no labels."""
    path_column: Text = "auto"
    """A manifest's column of image paths."""
    split_column: Text = "auto"
    """The column that says train, validation or test. Empty draws the splits."""
    group_column: Text = ""
    """Rows that share its value (a patient, say) stay on one side of each score. Empty looks for one; none does not."""
    feature_columns: Items[str] = []
    """Names or globs. Empty takes every other column."""
    ignore_columns: Items[str] = []
    """Names or globs of columns to leave out."""
    categorical_columns: Items[str] = []
    """Names or globs of columns whose numbers are categories."""
    missing_values: Annotated[dict[str, list[Text]], BeforeValidator(_by_column)] = {}
    """More spellings of a missing cell: `[-999]` for every column, or `{chol: [0]}` for one, or a folder's name."""
    keep_codes: Items[str] = []
    """Names or globs of columns in which a far value such as 9999 is real, and no code for a missing cell."""
    rename_values: Annotated[dict[str, dict[str, Text]], BeforeValidator(_as_texts)] = {}
    """Other spellings of a column's values, such as `{pressure: {H: High, L: Low}}`."""
    smallest_category: Count = 10
    """A category of fewer rows or people is not stored, and counts as missing. Lower values can give people away."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """The decimal mark of numbers written as text: auto, point or comma."""
    sheet: Text = ""
    """The workbook's sheet. Empty takes the only one that holds the data."""


class GraphSettings(Group):
    title = "Graphs"

    smiles_column: Text = "auto"
    """A table's column of molecules. auto looks at the columns' names, and then at their cells."""
    graph_domains: Literal["size", "scaffold", "none"] = "size"
    """The domains where the source names none: size (quartiles of node count), scaffold (Murcko's) or none."""


class SeriesSettings(Group):
    title = "Time series"

    recording_column: Text = "auto"
    """A long table's column that names each row's recording. auto looks for a usual name; empty means none."""
    time_column: Text = "auto"
    """The column of numbers, dates or clock times. auto looks for a usual name; empty keeps the rows' order."""
    window: Annotated[int, AfterValidator(_check_window)] = 0
    """Cut each recording into windows of this many time points. 0 keeps recordings whole."""
    hop: Annotated[int, Field(ge=0)] = 0
    """The time points from one window's start to the next. 0 is the window's length."""


class TextSettings(Group):
    title = "Texts"

    text_column: Text = "auto"
    """A table's column of texts. auto looks for prose, and beside other features for 12 words or a usual name."""


class SourceSettings(TextSettings, SeriesSettings, GraphSettings, TableSettings, DataSettings):
    """All that a reader may know."""

    @property
    def unlabelled_names(self) -> set[str]:
        """The folded names of the folders whose images have no label."""
        return {name.casefold() for name in self.missing_values.get(EVERY_COLUMN, [])}

    @property
    def largest_auto_size(self) -> int:
        """The limit of `image_size: auto`."""
        return 64
