import os
import struct
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from tests.datasets.generated import index_of, picture_files, prepare, under, write_tree
from udgcli.common.errors import InputError
from udgcli.kinds.detect import detect_source
from udgcli.settings.loading import build_settings
from udgcli.stages.prepare import prepare_store

TABLE = "Centre,sex,gas,x\n" + "".join(f"{'ab'[n % 2]},{'fm'[n % 2]},{'uvw'[n % 3]},{n}.5\n" for n in range(12))


def test_a_folder_is_listed_without_decoding(tmp_path):
    found = detect_source(write_tree(tmp_path, dict.fromkeys(under("pacs/", picture_files()), b"not decoded")), {})
    assert found.overrides == {"dataset": "images", "task": "classification", "layout": "domain/class"}
    assert (found.domains, found.classes) == ({"a": 4, "b": 4}, ["cat", "dog"])


def test_given_settings_win(tmp_path):
    write_tree(tmp_path, under("images/", picture_files()) | {"t.csv": TABLE})
    found = detect_source(tmp_path / "images", {"layout": "class/domain", "classes": ["a"], "steps": 5})
    assert (found.overrides["layout"], found.domains) == ("class/domain", {"cat": 2, "dog": 2})
    assert detect_source(tmp_path / "t.csv", {"label_column": "sex"}).classes == ["f", "m"]
    assert detect_source(tmp_path / "t.csv", {"label_column": None}).classes == []


def test_a_label_with_no_usual_name_is_guessed_aloud(tmp_path):
    found = detect_source(write_tree(tmp_path, {"t.csv": TABLE}) / "t.csv", {})
    assert found.overrides == {
        "dataset": "table",
        "task": "classification",
        "domain_column": "Centre",
        "label_column": "gas",
    }
    assert any("Guessed that 'gas'" in note for note in found.notes)


def test_a_table_of_image_paths_is_a_manifest(tmp_path):
    files = picture_files()
    write_tree(tmp_path, files | {"m.csv": "scan,site\n" + "".join(f"{name},{name[0]}\n" for name in files)})
    found = detect_source(tmp_path / "m.csv", {})
    assert found.overrides == {
        "dataset": "images",
        "task": "classification",
        "domain_column": "site",
        "path_column": "scan",
    }
    assert prepare(tmp_path / "m.csv", **found.overrides).meta.domains == list(found.domains)


def test_a_parquet_file_of_images_is_no_table(tmp_path):
    images = [{"bytes": content, "path": name} for name, content in picture_files().items()]
    pd.DataFrame({"image": images, "label": ["p", "q"] * 4, "x": range(8)}).to_parquet(tmp_path / "t.parquet")
    found = detect_source(tmp_path / "t.parquet", {})
    assert (found.overrides["dataset"], found.class_counts) == ("images", {"p": 4, "q": 4})
    with pytest.raises(InputError, match="Set `dataset: images`"):
        prepare(tmp_path / "t.parquet", "table")


def test_idx_files_are_digits(tmp_path):
    labels = struct.pack(">II", 0x801, 8) + bytes([0, 1] * 4)
    found = detect_source(write_tree(tmp_path, {"train-images-idx3-ubyte": b"", "train-labels-idx1-ubyte": labels}), {})
    assert found.overrides == {"dataset": "mnist-c", "task": "classification", "digits": "full"}
    assert found.domains == {"original": 2, "solarized": 2, "posterized": 2, "warped": 2}


@pytest.mark.skipif("UDG_TEST_DATA" not in os.environ, reason="UDG_TEST_DATA does not name the folder of real data")
@pytest.mark.parametrize(
    ("name", "given", "classes", "shape"),
    [
        ("tables/heart_disease.csv", {}, 2, (920, 13)),
        ("tables/gas_drift.csv", {}, 6, (1896, 128)),
        ("tables/abide1_thickness.csv", {"feature_columns": "*_thickness"}, 2, (1027, 68)),
        ("pacs-96px.zip", {"classes": ["house"], "split_lists": True}, 1, (943, 3, 64, 64)),
    ],
)
def test_real_data_reads_as_detected(tmp_path, name, given, classes, shape):
    source = Path(os.environ["UDG_TEST_DATA"]) / name
    found = detect_source(source, given)
    store = prepare_store(build_settings(given | found.overrides | {"source": str(source)}), tmp_path / "store")
    assert (len(store.meta.classes), store.samples.shape) == (classes, shape)
    assert Counter(domain for domain, _, _ in index_of(store).values()) == found.domains
