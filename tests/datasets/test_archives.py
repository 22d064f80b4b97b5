import io
import os
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import pytest

from tests.datasets.generated import picture_files, prepare, said, under, write_tree, write_zip
from udgcli.common.errors import InputError
from udgcli.datasets import limits

FILES = picture_files()
PNG = FILES["a/cat/0.png"]


def write_tar(path, files, links=()):
    with tarfile.open(path, "w:" + path.suffix[1:].replace("tar", "")) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
        for name, target in links:
            info = tarfile.TarInfo(name)
            info.type, info.linkname = tarfile.SYMTYPE, target
            archive.addfile(info)
    return path


def write_archive(path, files):
    return (write_zip if path.suffix == ".zip" else write_tar)(path, files)


@pytest.mark.parametrize("name", ["x.zip", "x.tar", "x.tar.gz", "x.tar.bz2", "x.tar.xz"])
def test_an_archive_gives_the_store_of_its_folder(tmp_path, name):
    packed = under("./", dict(reversed(FILES.items()))) | {"__MACOSX/a/._0.png": b"junk"}
    expected = prepare(write_tree(tmp_path / "folder", FILES))
    assert prepare(write_archive(tmp_path / name, packed)).meta.fingerprint == expected.meta.fingerprint


def test_backslashes_separate_folders(tmp_path):
    archive = write_zip(tmp_path / "x.zip", {name.replace("/", "\\"): content for name, content in FILES.items()})
    assert sorted(prepare(archive).index.ids) == sorted(FILES)


@pytest.mark.parametrize(
    ("domain", "written_in", "setting"),
    [("Köln", "utf-8", "auto"), ("Köln", "cp437", "auto"), ("東京", "cp932", "cp932")],
)
def test_zip_names_without_a_declared_encoding(tmp_path, domain, written_in, setting):
    raw = domain.encode(written_in)
    archive = write_zip(tmp_path / "x.zip", {f"{'Q' * len(raw)}/c/1.png": PNG, "z/c/1.png": PNG})
    archive.write_bytes(archive.read_bytes().replace(b"Q" * len(raw) + b"/c", raw + b"/c"))
    store = prepare(archive, encoding=setting)
    assert set(store.meta.domains) == {domain, "z"}
    assert ("set `encoding`" in said(store)) == (written_in == "cp437")


def test_the_unicode_name_stored_beside_a_legacy_one_wins(tmp_path):
    info, name = zipfile.ZipInfo("__/c/1.png"), "東京/c/1.png".encode()
    info.extra = struct.pack("<HHBI", 0x7075, 5 + len(name), 1, zlib.crc32(b"__/c/1.png")) + name
    assert prepare(write_zip(tmp_path / "x.zip", {info: PNG, "z/c/1.png": PNG})).meta.domains == ["z", "東京"]


def test_a_folder_name_that_is_not_utf8(tmp_path):
    source = write_tree(tmp_path / "source", {os.fsdecode(b"K\xf6ln/c/1.png"): PNG, "z/c/1.png": PNG})
    assert prepare(source).meta.domains == ["Köln", "z"]


@pytest.mark.parametrize("is_wrapped", [True, False])
def test_a_folder_of_one_zip_for_each_domain(tmp_path, is_wrapped):
    (tmp_path / "zips").mkdir()
    for domain in "ab":
        files = {name[0 if is_wrapped else 2 :]: content for name, content in picture_files(domains=domain).items()}
        write_zip(tmp_path / f"zips/{domain}.zip", files)
    expected = prepare(write_tree(tmp_path / "folder", FILES))
    assert prepare(tmp_path / "zips").meta.fingerprint == expected.meta.fingerprint


@pytest.mark.parametrize("name", ["x.zip", "x.tar"])
@pytest.mark.parametrize("entry", ["../out.png", "/out.png", "a/../../out.png", "..\\out.png", "C:\\out.png"])
def test_an_entry_that_leaves_its_folder_is_named(tmp_path, name, entry):
    with pytest.raises(InputError, match=r"out\.png .* leads out"):
        prepare(write_archive(tmp_path / name, FILES | {entry: PNG}))


def test_links_in_a_tar_must_stay_inside(tmp_path):
    store = prepare(write_tar(tmp_path / "in.tar", FILES, [("a/cat/link.png", "0.png")]))
    rows = [store.index.ids.index(name) for name in ("a/cat/link.png", "a/cat/0.png")]
    assert np.array_equal(*store.samples[rows])
    with pytest.raises(InputError, match="leads out"):
        prepare(write_tar(tmp_path / "out.tar", FILES, [("a/link.png", "../../0.png")]))


@pytest.mark.parametrize(("name", "length"), [("x.zip", 4000), ("x.tar", 4000), ("x.tar", 3072), ("x.tar.gz", 4000)])
def test_half_an_archive_is_refused(tmp_path, name, length):
    archive = write_archive(tmp_path / name, FILES)
    archive.write_bytes(archive.read_bytes()[:length])
    with pytest.raises(InputError, match="not a whole zip or tar"):
        prepare(archive)


def test_an_archive_in_an_archive_is_refused(tmp_path):
    inner = write_zip(tmp_path / "inner.zip", FILES).read_bytes()
    with pytest.raises(InputError, match=r"inner\.zip.*nesting limit"):
        prepare(write_zip(tmp_path / "outer.zip", {"inner.zip": inner}))


@pytest.mark.parametrize(("limit", "value"), [("ARCHIVE_BYTES", 2000), ("IMAGE_BYTES", 100), ("FILES", 3)])
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=rf"x\.zip is past the limit of {value:,}"):
        prepare(write_zip(tmp_path / "x.zip", FILES))
