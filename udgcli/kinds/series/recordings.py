"""Recordings as a source gives them, before they are brought to one rate and cut."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.names import quoted
from udgcli.datasets.tables.codes import SMALLEST_PLAIN_CODE, code_notice, find_codes
from udgcli.datasets.tables.quantities import is_named
from udgcli.datasets.tables.table import Table, column_key


@dataclass
class Recording:
    name: str
    values: np.ndarray
    """float32 (channels, points), in the order of time, with NaN for a missing value."""
    times: np.ndarray | None
    """Of its points, rising. None where the source gives neither times nor a rate."""
    rows: np.ndarray
    """In the source's table: one for each point, or one for the whole recording."""


@dataclass
class Recordings:
    each: list[Recording]
    channels: list[str]
    table: Table
    """What the source says about them besides their values."""
    columns: dict[str, str] = field(default_factory=dict)
    """`recording_column` and `time_column`, where the table has them."""


def numbered(count: int) -> list[str]:
    """The names of channels that have none."""
    return [f"channel {number + 1}" for number in range(count)]


def match_channels(found: Sequence[str], wanted: Sequence[str], source: str, notices: list[str]) -> list[str]:
    """The names under which the model's channels are found: by name, or in order where either side has no names."""
    by_key = {column_key(name): name for name in found}
    if not (is_unnamed(found) or is_unnamed(wanted)):
        if absent := [name for name in wanted if column_key(name) not in by_key]:
            raise InputError(
                f"{source} lacks the model's channels {quoted(absent)}. Rename its own, or add empty ones of those "
                "names."
            )
        return [by_key[column_key(name)] for name in wanted]
    if len(found) != len(wanted):
        listed = "" if is_unnamed(found) else f" ({quoted(found)})"
        raise InputError(
            f"{source} has {len(found):,} channels{listed}, and the model reads {len(wanted):,}. "
            "Give the channels that it was trained on, in the same order."
        )
    if list(found) != list(wanted):
        notices.append(f"Matched the channels by their order: {quoted(wanted if is_unnamed(found) else found)}.")
    return list(found)


def is_unnamed(channels: Sequence[str]) -> bool:
    return list(channels) == numbered(len(channels))


def blank_codes(values: np.ndarray, channel: str, keep_codes: Sequence[str], notices: list[str]) -> None:
    """Turn a far value such as -9999 into NaN, in place."""
    if is_named(channel, keep_codes):
        return
    if codes := [code for code in find_codes(values.ravel()) if abs(code) > SMALLEST_PLAIN_CODE]:
        is_code = np.isin(values, codes)
        notices.append(code_notice(channel, codes, int(is_code.sum())))
        values[is_code] = np.nan
