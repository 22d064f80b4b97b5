"""Each class's surest and most doubtful training samples. The page shows samples, so it lies beside the bundle."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from udgcli.common.text import counted
from udgcli.kinds.source import Preview, Source
from udgcli.model.search import Guesses
from udgcli.report.pages.previews import with_previews
from udgcli.report.toolkit.blocks import Picture, Row, Section, Table
from udgcli.report.toolkit.page import Page

SHOWN, MOST_CLASSES = 6, 60


def page_path(bundle: Path) -> Path:
    folder = bundle.resolve() if bundle.name in ("", "..") else bundle
    return folder.with_name(f"{folder.name}-classes.html")


def class_examples(guesses: Guesses, classes: list[str], ids: Sequence[str], source: Source, subject: str) -> Page:
    """`ids` are those of the store's rows."""
    answers, confidence = guesses.answers, np.exp(guesses.outputs.max(1))
    counts = np.bincount(answers, minlength=len(classes))
    notes: dict[int, dict[str, str]] = {}
    for code in np.sort(np.argsort(-counts, kind="stable")[:MOST_CLASSES]):
        own = np.flatnonzero(answers == code)
        own = own[np.argsort(-confidence[own], kind="stable")]
        notes[code] = {ids[guesses.rows[place]]: f"{confidence[place]:.0%}" for place in own[:SHOWN]}
        for place in own[SHOWN:][-SHOWN:]:
            second = classes[np.argsort(guesses.outputs[place])[-2]]
            notes[code][ids[guesses.rows[place]]] = f"{confidence[place]:.0%}, or {second}"
    previews = source.show({name for own in notes.values() for name in own})
    sections = [
        Section.of(f"class-{code}", classes[code], *_examples(own, previews, counts[code]))
        for code, own in notes.items()
        if own
    ]
    sentences = [
        "Does each name mean to the model what it means to you?",
        "If a class's surest samples are wrong, describe it in other words with `--classes FILE`.",
    ]
    unseen = [classes[code] for code in np.flatnonzero(counts == 0)]
    warnings = [f"No sample was taken for {', '.join(unseen)}."] if unseen else []
    if len(classes) > MOST_CLASSES:
        warnings.append(f"Only the {MOST_CLASSES} commonest classes are shown.")
    facts = [counted(len(answers), "sample"), f"{len(classes):,} classes"]
    footer = "This page shows training samples and their names. It is no part of the bundle: do not send it along."
    return Page(subject, facts, sentences, warnings, sections, kind="udg classes", footer=footer, stands_alone=True)


def _examples(notes: Mapping[str, str], previews: Mapping[str, Preview], count: int) -> list[Table | Picture]:
    title = counted(count, "sample")
    caption = f"The {SHOWN} surest come first, and then the most doubtful, with the class that came second."
    table = Table("examples", title, caption, ["Id", "Confidence"], [Row(list(item)) for item in notes.items()])
    return with_previews(table, previews, notes)
