"""Reading a source once into a prepared store."""

import csv
from pathlib import Path

import numpy as np

from udgcli.common.files import hash_json, replacing_files, write_json
from udgcli.common.records import folder_hashes
from udgcli.datasets.draft import Draft
from udgcli.datasets.fingerprint import source_fingerprint
from udgcli.datasets.slugs import make_slugs
from udgcli.datasets.store import GROUPS, INDEX, INDEX_COLUMNS, META, SAMPLES, Store, StoreMeta
from udgcli.settings import Settings
from udgcli.settings.fingerprints import data_settings


def prepare_store(settings: Settings, destination: Path, code: str | None = None) -> Store:
    """Write the store. On any failure an earlier store at `destination` stays whole."""
    source = source_fingerprint(settings)
    with replacing_files(destination, (SAMPLES, INDEX, GROUPS, META), META) as folder:
        draft = _read(settings, folder / SAMPLES)
        with (folder / INDEX).open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(INDEX_COLUMNS)
            writer.writerows(zip(draft.ids, draft.domains, draft.labels, draft.splits, strict=True))
        if any(draft.groups):
            first: dict[str, int] = {}
            codes = [first.setdefault(group, row) if group else row for row, group in enumerate(draft.groups)]
            np.save(folder / GROUPS, np.array(codes, np.int64))
        hashes = folder_hashes(folder)
        meta = StoreMeta(
            kind=draft.kind,
            dataset=settings.dataset,
            shape=list(np.load(folder / SAMPLES, mmap_mode="r").shape[1:]),
            domains=sorted(set(draft.domains)),
            slugs=make_slugs(set(draft.domains)),
            classes=sorted(set(draft.labels) - {""}) if settings.task == "classification" else [],
            task=settings.task,
            columns=draft.columns,
            reading=draft.reading,
            notices=draft.notices,
            warnings=draft.warnings,
            settings=data_settings(settings),
            source_fingerprint=source,
            code=code,
            fingerprint=hash_json([hashes[SAMPLES], hashes[INDEX], [column.model_dump() for column in draft.columns]]),
            hashes=hashes,
        )
        write_json(folder / META, meta.model_dump(mode="json"))
    return Store(destination, meta)


def _read(settings: Settings, samples: Path) -> Draft:
    # Imported on demand: each reader brings libraries that the others do not need.
    if settings.dataset == "images":
        from udgcli.datasets.images.reader import read_images

        return read_images(settings, samples)
    if settings.is_table:
        from udgcli.datasets.tables.reader import read_table

        return read_table(settings, samples)
    from udgcli.datasets.digits import read_digits

    return read_digits(settings, samples)
