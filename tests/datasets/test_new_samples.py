import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.datasets.generated import encoded, noise, prepare, prepare_text, read_new, write_tree, write_zip
from udgcli.common.errors import InputError

TRAINED = "site;label;dose;Hair Colour\na;p;1,5;red\nb;q;-999;blue\n"


@pytest.mark.parametrize("channels", [1, 3])
def test_new_images_get_the_stores_bytes(tmp_path, monkeypatch, channels):
    monkeypatch.setattr("udgcli.kinds.images.source.CHUNK_BYTES", 2 * channels * 16 * 16)
    files = {name: encoded(noise(name, 150), "JPEG") for name in ("a/c/1.jpg", "b/c/2.jpg", "b/c/deep/3.jpg")}
    folder = write_tree(tmp_path / "source", files)
    store = prepare(folder, image_size=16, channels=channels)
    paths = [folder / name for name in files]
    for source, expected_ids in (
        (folder, list(files)),
        (write_zip(tmp_path / "x.zip", files), list(files)),
        (paths[0], ["1.jpg"]),
        (paths, ["0", "1", "2"]),
        ([Image.open(path) for path in paths], ["0", "1", "2"]),
    ):
        ids, samples = read_new(store, source)
        assert ids == expected_ids
        assert samples.tobytes() == store.samples[: len(ids)].tobytes()


def test_unreadable_new_images_are_named_or_skipped(tmp_path, capsys):
    store = prepare(write_tree(tmp_path / "source", {"1.png": encoded(noise("1"))}))
    write_tree(tmp_path / "source", {"0.png": b""})
    with pytest.raises(InputError, match=r"0\.png"):
        read_new(store, tmp_path / "source")
    assert read_new(store, tmp_path / "source", skip_unreadable=True)[0] == ["1.png"]
    assert "0.png" in capsys.readouterr().err
    with pytest.raises(InputError, match="reads images"):
        read_new(store, pd.DataFrame({"x": [1]}))


@pytest.fixture
def store(tmp_path):
    return prepare_text(tmp_path, TRAINED, missing_values={"dose": [-999]})


def new_rows(store, text):
    return read_new(store, write_tree(store.path.parent, {"new.csv": text}) / "new.csv")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TRAINED, [[1.5, 1], [np.nan, 0]]),
        ("extra,hair_colour,DOSE\nword,RED,2.5\n", [[2.5, 1]]),
        ("dose;Hair Colour\n1,234;red\n", [[1.234, 1]]),
        ("dose;Hair Colour\n1.234;red\n", [[1234, 1]]),
        ("dose,Hair Colour\n1.234,\n", [[1.234, np.nan]]),
        ("dose,Hair Colour\n-999.0,blue\n", [[np.nan, 0]]),
    ],
)
def test_new_rows_are_matched_by_name_and_read_like_the_training_table(store, text, expected):
    ids, samples = new_rows(store, text)
    assert ids == [str(row) for row in range(len(expected))]
    np.testing.assert_array_equal(samples, np.float32(expected))


def test_a_frame_with_an_unseen_category_and_mixed_cells(store, capsys):
    frame = pd.DataFrame({"Hair Colour": pd.Categorical(["green", "red", None]), "dose": [1.234, "2", None]})
    ids, samples = read_new(store, frame.set_axis([9, 5, 7]))
    assert ids == ["0", "1", "2"]
    np.testing.assert_array_equal(samples, np.float32([[1.234, np.nan], [2, 1], [np.nan, np.nan]]))
    assert "'green' in 'Hair Colour'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dose,site\n1,a\n", "lacks: 'Hair Colour'"),
        ("dose,Hair Colour\nhigh,red\n", "'high' .column 'dose', row 2"),
        ("dose\tHair Colour\n1,234\tred\n", "decimals or for thousands"),
    ],
)
def test_faulty_new_rows_are_refused(store, text, message):
    with pytest.raises(InputError, match=message):
        new_rows(store, text)
