"""The state folder, and writes that a full disk or a power cut cannot falsify."""

import os
import resource
import signal
import stat
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import shell, udg
from udgcli.common.arrays import save_array
from udgcli.common.errors import explain
from udgcli.common.files import exclusive, replacing_file, replacing_files, replacing_folder, state_folder
from udgcli.common.written import is_unedited_output, writing_output


@pytest.mark.parametrize("exists", [False, True])
def test_the_state_is_hidden_from_git_and_from_other_users(exists):
    if exists:
        Path(".udg").mkdir(0o755)
    (state_folder() / "samples.npy").write_text("patients")
    shell("git", "init")
    shell("git", "add", "-A")
    assert shell("git", "ls-files") == ""
    assert stat.S_IMODE(Path(".udg").stat().st_mode) == 0o700


def test_clean_shows_the_size_and_removes_the_state_alone_once_it_is_idle():
    Path("mine.csv").write_text("mine")
    (state_folder() / "samples.npy").write_bytes(bytes(3_000_000))
    with exclusive(Path(".udg/fit/a/.lock"), ""):
        assert "Another udg process" in udg("clean", status=2)
    assert "3.0 MB" in udg("clean")
    assert list(Path().iterdir()) == [Path("mine.csv")]
    assert "nothing" in udg("clean")


def test_clean_follows_no_link():
    Path("disk").mkdir()
    Path("disk/mine.csv").write_text("mine")
    Path(".udg").symlink_to("disk")
    assert "disk" in udg("clean", status=2)
    assert Path("disk/mine.csv").exists()


def test_files_are_synced_before_they_get_their_names(monkeypatch):
    synced = []
    for final, writer in {
        Path("a.json"): replacing_file(Path("a.json")),
        Path("run/a.json"): replacing_folder(Path("run")),
        Path("store/a.json"): replacing_files(Path("store"), ["a.json"], "a.json"),
    }.items():
        monkeypatch.setattr(
            os, "fsync", lambda file, final=final: synced.append((os.fstat(file).st_ino, final.exists()))
        )
        with writer as partial:
            (partial / "a.json" if partial.is_dir() else partial).write_text("{}")
        assert synced.pop() == (final.stat().st_ino, False)


def test_an_array_whose_last_bytes_find_no_room_is_an_error():
    array = np.arange(600, dtype=np.float32).reshape(20, 30).T
    save_array(Path("whole.npy"), array)
    np.testing.assert_array_equal(np.load("whole.npy"), array)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (Path("whole.npy").stat().st_size - 8, limits[1]))
    try:
        with pytest.raises(OSError) as failure:
            save_array(Path("short.npy"), array)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "no room" in str(explain(failure.value))


def test_an_output_is_udgs_own_until_it_is_edited():
    with writing_output(Path("old/labels.csv")) as partial:
        partial.write_text("1,yes")
    path = Path("old").rename("moved") / "labels.csv"
    assert is_unedited_output(path)
    path.write_text("1,no")
    assert not is_unedited_output(path)
