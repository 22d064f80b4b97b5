"""Settings that decide what the prepared store holds."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from udgcli.settings.base import Auto, Group, Items, SomeItems, Text

EVERY_COLUMN = "*"


class DataSettings(Group):
    title = "Data"

    dataset: Literal["mnist-c", "rotated-mnist", "images", "table"] = "mnist-c"
    """mnist-c, rotated-mnist, images or table."""
    source: Text = ""
    """A folder, archive, manifest or table. With `digits: full`, a folder of idx files, or empty to download them."""
    digits: Literal["embedded", "full"] = "embedded"
    """embedded (5,000 digits, offline) or full (60,000)."""
    angles: Annotated[SomeItems[Annotated[int, Field(ge=0, lt=360)]], Field(min_length=2)] = [0, 30, 60, 90]
    """The clockwise turn of each rotated-mnist domain, in degrees."""
    image_size: Auto | Annotated[int, Field(ge=8, le=1024)] = "auto"
    """The side of the stored square. auto: the images' own size, up to 64 (224 with pretrained weights)."""
    channels: Auto | Annotated[int, Field(ge=1, le=3, json_schema_extra={"enum": [1, 3]})] = "auto"
    """1 or 3. auto: 1 where every image is grey."""
    classes: Items[str] = []
    """Keep only these classes. Empty keeps all."""
    data_seed: Annotated[int, Field(ge=0)] = 0
    """The seed of the splits and of the synthetic domains."""
    skip_unreadable: bool = False
    """Skip and count broken images instead of stopping."""
    layout: Literal["auto", "domain/class", "class/domain", "domain", "class", "flat"] = "auto"
    """What the folder levels mean: auto, domain/class, class/domain, domain, class or flat."""
    split_lists: bool | str = False
    """Take the splits from list files beside the images: false, true, or a glob that picks the lists."""


def _by_column(value: Any) -> Any:
    """Accept `[a, b]`, `{column: [a]}` and lists that mix the two."""
    merged: dict[str, list[Any]] = {}
    for entry in value if isinstance(value, list) else [] if value is None else [value]:
        for column, spellings in (entry if isinstance(entry, dict) else {EVERY_COLUMN: entry}).items():
            merged.setdefault(column, []).extend(spellings if isinstance(spellings, list) else [spellings])
    return merged


class TableSettings(Group):
    title = "Tables and manifests"

    domain_column: Text = "auto"
    """The column that names the site. auto looks for a usual name; empty means one domain."""
    label_column: Text = "auto"
    """The column that names the class. auto looks for a usual name; empty means no labels."""
    path_column: Text = "auto"
    """A manifest's column of image paths."""
    group_column: Text = ""
    """Rows that share this column's value (a patient, say) stay in one split."""
    feature_columns: Items[str] = []
    """Names or globs. Empty takes every other column."""
    ignore_columns: Items[str] = []
    """Names or globs to leave out."""
    categorical_columns: Items[str] = []
    """Names or globs of columns whose values are categories even where they look like numbers."""
    missing_values: Annotated[dict[str, list[Text]], BeforeValidator(_by_column)] = {}
    """More spellings of a missing cell: `[-999]` for every column, or `{chol: [0]}` for one."""
