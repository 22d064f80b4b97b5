from collections import Counter

import pytest

from tests.datasets.generated import index_of, picture_files, prepare, said, under, write_tree
from udgcli.common.errors import InputError

FILES = picture_files(count=6)
NAMES = list(FILES)


def lines(numbers, domain, ending=" 1"):
    return "".join(f"{name}{ending}\n" for name in NAMES if name[0] == domain and int(name[-5]) in numbers)


def splits_by_number(store):
    return Counter((int(name[-5]), split) for name, (_, _, split) in index_of(store).items())


def test_pacs_lists_halve_the_held_out_rows_and_ignore_the_whole_domain_list(tmp_path):
    parts = {"train": range(4), "crossval": (4, 5), "test": range(6)}
    lists = {f"splits/{site}_{part}_kfold.txt": lines(kept, site) for site in "ab" for part, kept in parts.items()}
    source = write_tree(tmp_path / "pacs", under("images/", FILES) | lists)
    store = prepare(source, split_lists=True)
    assert store.meta.classes == ["cat", "dog"]
    assert all(splits_by_number(store)[number, "train"] == 4 for number in range(4))
    assert Counter(store.index.split) == {"train": 16, "validation": 4, "test": 4}
    assert "`split_lists: true`" in said(prepare(source))


def test_the_first_fold_is_taken_unless_a_glob_picks_another(tmp_path):
    lists = {}
    for site in "ab":
        for fold in (0, 1):
            lists[f"lists/{site}_train_fold_{fold}.txt"] = lines(set(range(6)) - {fold}, site, " 0 0")
            lists[f"lists/{site}_test_fold_{fold}.txt"] = lines({fold}, site, " 0 0")
            lists[f"lists/{site}_traintest_fold_{fold}.txt"] = lines(range(6), site, " 0 0")
            lists[f"lists/{site}_train_fold_{fold}_ft1.txt"] = lines({5}, site, " 0 0")
    source = write_tree(tmp_path / "pacs", FILES | lists)
    assert splits_by_number(prepare(source, split_lists=True))[0, "test"] == 4
    assert splits_by_number(prepare(source, split_lists="*_fold_1.txt"))[1, "test"] == 4
    with pytest.raises(InputError, match="is in both"):
        prepare(source, split_lists="*")


def test_domainnet_lists_with_a_subset_of_classes(tmp_path):
    files = picture_files(("clipart", "real"), ("The_Eiffel_Tower", "bee", "train"), 4)
    lists = {
        f"{site}_{part}.txt": "".join(f"{name} 308\r\n" for name in files if site in name and name[-5] in numbers)
        for site in ("clipart", "real")
        for part, numbers in (("train", "01"), ("test", "23"))
    }
    store = prepare(
        write_tree(tmp_path / "net", files | lists), split_lists=True, classes=["The_Eiffel_Tower", "train"]
    )
    assert store.meta.classes == ["The_Eiffel_Tower", "train"]
    assert Counter(store.index.split) == {"train": 8, "validation": 4, "test": 4}


def test_a_list_saved_by_a_spreadsheet(tmp_path):
    files = {"a/1.png": FILES[NAMES[0]], "b/2.png": FILES[NAMES[1]], "train.txt": '"a/1.png";"7"\n;\nb/2.png;'}
    store = prepare(write_tree(tmp_path / "source", files), split_lists=True)
    assert index_of(store) == {"a/1.png": ("a", "7", "train"), "b/2.png": ("b", "", "train")}


def test_lists_give_the_labels_where_no_folder_does(tmp_path):
    files = {"a/my 1.png": FILES[NAMES[0]], "b/2.png": FILES[NAMES[1]], "train.txt": "a\\my 1.png\t7\nb/2.png -1"}
    store = prepare(write_tree(tmp_path / "source", files), split_lists=True)
    assert index_of(store) == {"a/my 1.png": ("a", "7", "train"), "b/2.png": ("b", "", "train")}


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({}, "picks no .txt file"),
        ({"train.txt": "a/cat/0.png 0\na/cat/gone.png 0"}, "gone.png"),
        ({"train.txt": "a/cat/0.png 0\nhello"}, "line 2"),
    ],
)
def test_faulty_lists_are_refused(tmp_path, lists, message):
    with pytest.raises(InputError, match=message):
        prepare(write_tree(tmp_path / "source", FILES | lists), split_lists=True)


def manifest(folder, header, rows):
    return write_tree(folder, under("photos/", FILES) | {"list.csv": "\n".join([header, *rows])}) / "list.csv"


def test_a_manifest_with_few_labels_and_its_own_splits(tmp_path):
    rows = [f"photos/{name},{name[0]},{'1.0' * (n == 0)},{'Val' if n < 9 else 'test'}" for n, name in enumerate(NAMES)]
    store = prepare(manifest(tmp_path, "File,Site,Label,Split", rows))
    assert store.index.label.tolist() == [0] + [-1] * 23
    assert store.meta.classes == ["1"]
    assert store.index.split.tolist() == ["validation"] * 9 + ["test"] * 15


@pytest.mark.parametrize("start", ["photos/", "./photos/", "photos\\", "", "{folder}/photos/"])
def test_where_a_manifests_paths_start(tmp_path, start):
    store = prepare(manifest(tmp_path, "picture,domain", [f"{start.format(folder=tmp_path)}{n},{n[0]}" for n in NAMES]))
    assert [name.removeprefix("photos/") for name in store.index.ids] == NAMES


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("path,split", ["photos/a/cat/0.png,train", "photos/gone.png,train"], "gone.png"),
        ("path,split", ["photos/a/cat/0.png,train", "photos/a/cat/1.png,later"], "row 3: 'later'"),
        ("path,site", ["photos/a/cat/0.png,a", "photos/a/cat/1.png,a", ",a"], "row 4: 'path' is empty"),
        ("photos/a/cat/0.png,a", ["photos/a/cat/1.png,a"], "Add a header row"),
        ("x,site", ["1,a"], "no column of image paths"),
    ],
)
def test_faulty_manifests_are_refused(tmp_path, header, rows, message):
    with pytest.raises(InputError, match=message):
        prepare(manifest(tmp_path, header, rows))
