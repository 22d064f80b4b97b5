"""Reading a source once into a prepared store."""

import csv
import hashlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.arrays import save_array
from udgcli.common.files import MARKER, hash_json, replacing_files, write_json
from udgcli.common.records import folder_hashes, sealed
from udgcli.datasets.catalogue import group_codes
from udgcli.datasets.draft import Draft
from udgcli.datasets.groups import spanning_groups
from udgcli.datasets.slugs import make_slugs
from udgcli.datasets.store import (
    GROUPS,
    INDEX,
    INDEX_COLUMNS,
    META,
    SAMPLES,
    STORE_FILES,
    TRAIN,
    TRAINING,
    Index,
    Store,
    StoreMeta,
)
from udgcli.settings.data import SourceSettings


def write_store(
    read: Callable[[Path], Draft],
    settings: SourceSettings,
    destination: Path,
    files: Collection[str] = STORE_FILES,
    /,
    **made_from: Any,
) -> StoreMeta:
    """`read` writes the samples, among the `files`. On any failure an earlier store at `destination` stays whole."""
    with replacing_files(destination, files, META) as folder:
        draft = read(folder / SAMPLES)
        samples = np.load(folder / SAMPLES, mmap_mode="r")
        shape, training = list(draft.shape or samples.shape[1:]), _training_hashes(draft, np.asarray(samples))
        # Windows cannot rename a file that is still mapped.
        del samples
        columns = [column.meaning() for column in draft.columns]
        watched = {"domains": training, "shape": shape, "columns": hash_json(columns)}
        if spanning := spanning_groups(draft.groups, draft.domains):
            # Each target keeps its groups out of pretraining.
            pairs = zip(draft.groups, draft.domains, strict=True)
            watched["groups"] = hash_json([(group, domain) for group, domain in pairs if group in spanning])
        write_json(folder / TRAINING, watched)
        with (folder / INDEX).open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(INDEX_COLUMNS)
            writer.writerows(zip(draft.ids, draft.domains, draft.labels, draft.splits, strict=True))
        if any(draft.groups):
            save_array(folder / GROUPS, group_codes(draft.groups))
        hashes = folder_hashes(folder)
        fingerprint = hash_json([hashes[SAMPLES], hashes[INDEX], columns])
        meta = _meta(draft, settings, shape, fingerprint=fingerprint, hashes=hashes, training_hashes=training)
        meta = meta.model_copy(update=made_from)
        write_json(folder / META, sealed(meta.model_dump(mode="json")))
        # It shows that the folder is udg's even once the record is damaged, so that the store can be made again.
        (folder / MARKER).touch()
    return meta


def hold_store(draft: Draft, samples: Any, settings: SourceSettings) -> Store:
    """A store that lies in memory alone."""
    meta = _meta(draft, settings, list(draft.shape))
    index = Index.of(meta, draft.ids, draft.domains, draft.labels, draft.splits)
    return Store(Path(), meta, lambda _: samples, (index, group_codes(draft.groups or [""] * len(draft.ids))))


def _meta(draft: Draft, settings: SourceSettings, shape: list[int], **hashes: Any) -> StoreMeta:
    return StoreMeta(
        kind=draft.kind,
        dataset=settings.dataset,
        shape=shape,
        domains=sorted(set(draft.domains)),
        slugs=make_slugs(set(draft.domains)),
        classes=sorted(set(draft.labels) - {""}) if settings.task == "classification" else [],
        task=settings.task,
        columns=draft.columns,
        reading=draft.reading,
        notices=draft.notices,
        warnings=draft.warnings,
        **hashes,
    )


def _training_hashes(draft: Draft, samples: np.ndarray) -> dict[str, str]:
    sums = dict.fromkeys(sorted(set(draft.domains)), 0)
    for row, (domain, split) in enumerate(zip(draft.domains, draft.splits, strict=True)):
        if split == TRAIN:
            sums[domain] += int.from_bytes(hashlib.sha256(samples[row].tobytes()).digest()[:16])
    return {domain: f"{total:x}" for domain, total in sums.items()}
