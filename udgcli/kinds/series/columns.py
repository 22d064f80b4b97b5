"""The columns of a long table that say whose each row is, and when it was measured."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from udgcli.datasets.names import fold, words
from udgcli.datasets.store import Schema
from udgcli.datasets.tables.missing import MISSING
from udgcli.datasets.tables.roles import DOMAIN_NAMES, LABEL_NAMES
from udgcli.datasets.tables.table import Cells, Table
from udgcli.settings.data import SourceSettings

# Each is matched against a name's words, joined.
_NUMBER = r"(id|no|nr|num|number|idx|index|key|name)?"
RECORDING = re.compile(rf"(recording|rec|series|timeseries|sequence|window|clip|trace){_NUMBER}|(seq|signal|ts)id")
TRIAL = re.compile(
    rf"(trial|run|take|session|segment|epoch|episode|event|rep|repetition|exp|experiment|file|measurement|instance"
    rf"|example|sample|seq|cycle|unit|trip){_NUMBER}"
)
PERSON = re.compile(rf"(subj|subject|person|participant|patient|user|volunteer|individual|animal){_NUMBER}|pid")
IDENTIFIER = re.compile(r"\w*id|record|case")
_UNIT = r"(in)?(s|secs?|seconds?|ms|msec|millis|milliseconds?|us|μs|ns|min|minutes?|h|hours?|utc|unix|epoch)"
TIME = re.compile(
    rf"(elapsed|relative|rel|unix|utc|epoch|date)?time(stamps?)?({_UNIT})?|(seconds|ms)?elapsed({_UNIT})?"
)
MAYBE_TIME = re.compile(
    rf"t({_UNIT})?|{_UNIT}|(time)?(step|point|frame|tick|sample|index|idx)(no|nr|number|index|idx)?"
)
"""These may also be measurements, so they count only where they rise evenly."""
CALENDAR = re.compile(rf"(day|week|month|quarter|year|date){_NUMBER}")
VISIT = re.compile(r"\w*(visit|wave|followup|occasion)\w*")
CHANNEL = re.compile(rf"(channel|ch|sensor|axis|lead|electrode|variable|dim|dimension|feature){_NUMBER}")
MORE_LABEL_NAMES = ("activity", "activity_id", "activity_label", "activity_name", "gesture", "action", "stage", "fault")


def is_called(name: str, *patterns: re.Pattern[str]) -> bool:
    joined = "".join(words(name))
    return any(pattern.fullmatch(joined) for pattern in patterns)


def called(table: Table, *patterns: re.Pattern[str]) -> list[str]:
    """The columns that fit the first pattern, then those that fit the second, and so on."""
    return list(dict.fromkeys(name for pattern in patterns for name in table.columns if is_called(name, pattern)))


def as_trained(table: Table, settings: SourceSettings, trained: Schema | None) -> SourceSettings:
    """For new samples: the columns that training used where they are here too, and else those of a usual name."""
    found = {}
    for key, name in trained.reading.items() if trained else ():
        if key.endswith("_column") and name and getattr(settings, key) in ("auto", "", name):
            found[key] = name if table.find(name) else SourceSettings.model_fields[key].default
    return settings.model_copy(update=found)


def site_column(table: Table, settings: SourceSettings) -> str | None:
    return _given_or_usual(table, settings.domain_column, DOMAIN_NAMES)


def label_column(table: Table, settings: SourceSettings) -> str | None:
    return _given_or_usual(table, settings.label_column, LABEL_NAMES + MORE_LABEL_NAMES)


def person_column(table: Table, settings: SourceSettings) -> str | None:
    return table.find(settings.group_column) or next(iter(called(table, PERSON)), None)


def _given_or_usual(table: Table, setting: str, usual: Sequence[str]) -> str | None:
    names = usual if setting == "auto" else [setting]
    return next(filter(None, map(table.find, filter(None, names))), None)


def with_one_spelling(table: Table, settings: SourceSettings) -> Table:
    """Sites, people and labels in their commonest spelling, so that a stray capital does not part a recording."""
    respelt = {}
    for name in filter(None, (find(table, settings) for find in (site_column, person_column, label_column))):
        cells = table.columns[name]
        if cells.written is None:
            continue
        texts, places = cells.distinct()
        commonest = {fold(texts[place]): texts[place] for place in np.argsort(np.bincount(places), kind="stable")}
        if len(commonest) < len(texts):
            respelt[name] = Cells.of([commonest[fold(text)] for text in texts]).take(places)
    return replace(table, columns=table.columns | respelt)


def read_labels(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """A number for each different label, and which rows have one."""
    texts, labels = cells.distinct()
    return labels, np.array([fold(text) not in MISSING for text in texts])[labels]


def codes_of(cells: Cells) -> np.ndarray:
    """A number for each different cell, counted from 0 in the order in which they first appear."""
    values = cells.typed if cells.written is None else cells.written
    assert values is not None
    return values.dictionary_encode(null_encoding="encode").indices.to_numpy().astype(np.int64)


def joint_codes(table: Table, names: Iterable[str | None]) -> np.ndarray:
    """The same for each combination of the cells of these columns."""
    codes = np.zeros(len(table), np.int64)
    for name in dict.fromkeys(filter(None, names)):
        own = codes_of(table.columns[name])
        _, firsts, places = np.unique(codes * (own.max() + 1) + own, return_index=True, return_inverse=True)
        codes = np.argsort(np.argsort(firsts))[places]
    return codes


def changes(values: np.ndarray, recordings: np.ndarray) -> np.ndarray:
    """From each row to the next within a recording. Both arrays are sorted by recording."""
    return np.diff(values)[recordings[1:] == recordings[:-1]]
