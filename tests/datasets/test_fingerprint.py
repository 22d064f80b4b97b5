import os
import subprocess
import sys

import pytest

from tests.datasets.generated import picture_files, write_tree, write_zip
from udgcli.common.errors import InputError
from udgcli.datasets import hash_cache
from udgcli.kinds import KINDS
from udgcli.settings.loading import build_settings

FILES = picture_files() | {"list.csv": "path\na/cat/0.png\n", "train.txt": "a/cat/0.png 0\n"}


def fingerprint(source, dataset="images", **values):
    return KINDS[dataset].source.of(build_settings({"dataset": dataset, "source": str(source), **values})).fingerprint()


@pytest.mark.parametrize(
    ("source", "edited", "values"),
    [
        ("", "b/dog/1.png", {}),
        ("", "train.txt", {"split_lists": True}),
        ("list.csv", "a/cat/0.png", {}),
        ("list.csv", "list.csv", {"dataset": "table"}),
        ("x.zip", "x.zip", {}),
    ],
)
def test_editing_changes_it_and_touching_moving_or_junk_does_not(tmp_path, source, edited, values):
    folder = write_tree(tmp_path / "here", FILES)
    write_zip(folder / "x.zip", FILES)
    before = fingerprint(folder / source, **values)
    folder = write_tree(folder.rename(tmp_path / "there"), {"a/.DS_Store": "x", "README": "x"})
    os.utime(folder / edited, (1, 1))
    assert fingerprint(folder / source, **values) == before
    (folder / edited).write_bytes((folder / edited).read_bytes()[:-1] + b"\r")
    assert fingerprint(folder / source, **values) != before


def test_relabelling_an_image_changes_it(tmp_path):
    before = fingerprint(write_tree(tmp_path, FILES))
    (tmp_path / "b/dog").rename(tmp_path / "b/eel")
    assert fingerprint(tmp_path) != before


def test_unchanged_files_are_not_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(hash_cache, "SETTLING_NANOSECONDS", 0)
    before = fingerprint(write_tree(tmp_path, FILES))
    read = []
    monkeypatch.setattr(hash_cache, "hash_file", lambda path: read.append(path.name) or "0" * 32)
    assert fingerprint(tmp_path) == before
    (tmp_path / "a/cat/1.png").write_bytes(b"new")
    assert fingerprint(tmp_path) != before
    assert read == ["1.png"]


def test_a_damaged_or_unwritable_cache_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setattr(hash_cache, "SETTLING_NANOSECONDS", 0)
    before = fingerprint(write_tree(tmp_path, FILES))
    (cache,) = hash_cache.STATE_DIR.glob("hashes/*")
    cache.write_text("{")
    assert fingerprint(tmp_path) == before
    monkeypatch.setattr(hash_cache, "STATE_DIR", tmp_path / "train.txt")
    assert fingerprint(tmp_path) == before


def test_a_missing_or_empty_source_is_refused(tmp_path):
    for source, message in (("", "needs `source`"), (tmp_path / "gone", "does not exist"), (tmp_path, "no images")):
        with pytest.raises(InputError, match=message):
            fingerprint(source)


def test_checking_a_source_loads_no_heavy_library():
    code = "import sys, udgcli.datasets.prepare; print({'pandas', 'pyarrow', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
