"""Reading a source once into a prepared store."""

import csv
from pathlib import Path

import numpy as np

from udgcli.common.files import hash_file, hash_json, replacing_files, write_json
from udgcli.datasets.draft import Draft
from udgcli.datasets.fingerprint import source_fingerprint
from udgcli.datasets.slugs import make_slugs
from udgcli.datasets.store import INDEX, INDEX_COLUMNS, META, SAMPLES, Store, StoreMeta
from udgcli.settings import Settings
from udgcli.settings.fingerprints import data_settings


def prepare_store(settings: Settings, destination: Path, code: str | None = None) -> Store:
    """Write the store. On any failure an earlier store at `destination` stays whole."""
    source = source_fingerprint(settings)
    with replacing_files(destination, (SAMPLES, INDEX, META), META) as folder:
        draft = _read(settings, folder / SAMPLES)
        with (folder / INDEX).open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(INDEX_COLUMNS)
            writer.writerows(zip(draft.ids, draft.domains, draft.labels, draft.splits, strict=True))
        meta = StoreMeta(
            kind=draft.kind,
            dataset=settings.dataset,
            shape=list(np.load(folder / SAMPLES, mmap_mode="r").shape[1:]),
            domains=sorted(set(draft.domains)),
            slugs=make_slugs(set(draft.domains)),
            classes=sorted(set(draft.labels) - {""}),
            columns=draft.columns,
            reading=draft.reading,
            notices=draft.notices,
            warnings=draft.warnings,
            settings=data_settings(settings),
            source_fingerprint=source,
            code=code,
            fingerprint=hash_json(
                [
                    hash_file(folder / SAMPLES),
                    hash_file(folder / INDEX),
                    [column.model_dump() for column in draft.columns],
                ]
            ),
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
