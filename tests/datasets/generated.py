"""Small generated sources, and short ways to prepare and read them."""

import io
import zipfile
import zlib

import numpy as np
from PIL import Image

from udgcli.kinds import KINDS
from udgcli.settings.loading import build_settings
from udgcli.stages.prepare import prepare_store


def prepare(source, dataset="images", **values):
    """Each call gets a store of its own, beside the source. The tables are tiny, so rare categories are kept."""
    settings = build_settings({"dataset": dataset, "smallest_category": 1, "source": str(source), **values})
    return prepare_store(settings, source.parent / f".store-{len(list(source.parent.glob('.store-*')))}")


def read_new(store, source, **options):
    meta = store.meta
    chunks = list(KINDS[meta.kind].source(source, meta).read(**options))
    return [name for ids, _ in chunks for name in ids], np.concatenate([samples for _, samples in chunks])


def index_of(store):
    """(domain, label, split) by id."""
    index, meta = store.index, store.meta
    labels = [*meta.classes, ""]
    return {
        name: (meta.domains[domain], labels[label], str(split))
        for name, domain, label, split in zip(index.ids, index.domain, index.label, index.split, strict=True)
    }


def said(store):
    return "\n".join(store.meta.notices)


def noise(name, size=16):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    return Image.fromarray(random.integers(0, 256, (size, size, 3), dtype=np.uint8))


def encoded(image, image_format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def picture_files(domains=("a", "b"), classes=("cat", "dog"), count=2):
    names = [f"{domain}/{label}/{number}.png" for domain in domains for label in classes for number in range(count)]
    return {name: encoded(noise(name)) for name in names}


def write_tree(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def under(prefix, files):
    return {prefix + name: content for name, content in files.items()}


def prepare_text(folder, content, name="table.csv", **values):
    return prepare(write_tree(folder, {name: content}) / name, "table", **values)
