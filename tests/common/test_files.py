import pytest

from udgcli.common.console import _plain_lines
from udgcli.common.errors import InputError
from udgcli.common.files import read_record, replacing_file, replacing_files, replacing_folder, write_json
from udgcli.common.text import printable, spreadsheet_text


def listing(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_failed_write_leaves_the_old_files_and_nothing_else(tmp_path):
    (tmp_path / "run").mkdir()
    write_json(tmp_path / "run" / "a.json", {"format_version": 1})
    before = listing(tmp_path)
    for writer in (
        replacing_file(tmp_path / "run" / "a.json"),
        replacing_folder(tmp_path / "run"),
        replacing_files(tmp_path / "run", ["a.json"], "a.json"),
    ):
        with pytest.raises(ZeroDivisionError), writer as partial:
            (partial / "a.json" if partial.is_dir() else partial).write_text("half")
            raise ZeroDivisionError
        assert listing(tmp_path) == before


def test_a_users_own_files_are_never_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for content in ("first", "second"):
        with replacing_files(tmp_path, ["a.csv", "meta.json"], "meta.json") as folder:
            (folder / "a.csv").write_text(content)
            (folder / "meta.json").write_text('{"format_version": 1}')
    assert listing(tmp_path) == {"notes.txt": "mine", "a.csv": "second", "meta.json": '{"format_version": 1}'}
    with (
        pytest.raises(InputError, match=r"already holds notes\.txt"),
        replacing_files(tmp_path, ["notes.txt"], "b.json"),
    ):
        pass


@pytest.mark.parametrize(("text", "message"), [('{"format_version": 2}', "Upgrade udg"), ('{"format', "damaged")])
def test_a_record_from_the_future_or_cut_off_is_refused(text, message, tmp_path):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_record(tmp_path / "r.json", 1, "")


def test_formulas_and_escapes_stay_text():
    cells = ["=1+1", "@x", "+ve", "-1", "-", "1e-3", "-2.5e3", "a=b"]
    assert [spreadsheet_text(cell) for cell in cells] == ["'=1+1", "'@x", "'+ve", *cells[3:]]
    assert printable("é\x1b[2J") == "é\\x1b[2J"


def test_plain_progress_prints_now_and_then(capsys):
    advance = _plain_lines("Work", 4, 0, iter([0, 1, 12, 13, 14]).__next__)
    for done in range(1, 5):
        advance(done, "loss 1")
    assert capsys.readouterr().err.splitlines() == ["Work: 2/4, 12 s left  loss 1", "Work: 4/4, 0 s left  loss 1"]
