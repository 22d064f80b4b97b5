import unicodedata

import numpy as np
import pytest

from tests.datasets.generated import encoded, index_of, noise, picture_files, prepare, said, under, write_tree
from udgcli.common.errors import InputError

FILES = picture_files()


def tree(folder, *names):
    return write_tree(folder / "source", {name: encoded(noise(name)) for name in names})


def meanings(store):
    return {name: entry[:2] for name, entry in index_of(store).items()}


@pytest.mark.parametrize("wrapper", ["", "kfold/", "pacs/images/", "pacs/images/kfold/"])
def test_wrapping_folders_are_found(tmp_path, wrapper):
    store = prepare(write_tree(tmp_path / "source", under(wrapper, FILES)))
    assert meanings(store) == {wrapper + name: tuple(name.split("/")[:2]) for name in FILES}
    for name, sample in zip(store.index.ids, store.samples, strict=True):
        assert np.array_equal(sample.transpose(1, 2, 0), noise(name.removeprefix(wrapper)))


@pytest.mark.parametrize(
    ("names", "layout", "expected", "notice"),
    [
        (["x/1.png", "y/2.png"], "auto", [("x", ""), ("y", "")], "set `layout: class`"),
        (["x/1.png", "y/2.png"], "class", [("all", "x"), ("all", "y")], "`layout: class`"),
        (["1.png", "2.png"], "auto", [("all", ""), ("all", "")], "`layout: flat`"),
        (["x/1.png", "y/z/2.png"], "flat", [("all", ""), ("all", "")], "no class labels"),
        (["c/x/1.png", "d/y/2.png"], "class/domain", [("x", "c"), ("y", "d")], "class/domain"),
        (["w/x/c/1.png", "w/x/d/2.png"], "domain/class", [("x", "c"), ("x", "d")], "domain/class"),
        (["x/c/1.png", "y/2.png"], "auto", [("x", "c"), ("y", "")], "'y' lacks labels"),
        (["x/images/c/1.png", "y/images/c/2.png"], "auto", [("x", "c"), ("y", "c")], "domain/class"),
        (["x/c/day/1.png", "y/c/2.png"], "auto", [("x", "c"), ("y", "c")], "x/c/day"),
        (["x/train/1.png", "y/train/2.png"], "auto", [("x", "train"), ("y", "train")], "domain/class"),
        (["train/c/1.png", "test/d/2.png"], "auto", [("all", "c"), ("all", "d")], "named after them"),
        (["x/train/c/1.png", "x/val/c/2.png", "y/c/3.png"], "auto", [("x", "c"), ("x", "c"), ("y", "c")], "after them"),
    ],
)
def test_the_reading_of_folder_levels_is_announced(tmp_path, names, layout, expected, notice):
    store = prepare(tree(tmp_path, *names), layout=layout)
    assert meanings(store) == dict(zip(names, expected, strict=True))
    assert notice in said(store)


def test_a_stray_image_is_named_and_hides_no_wrapper(tmp_path):
    store = prepare(write_tree(tmp_path / "source", under("data/", FILES) | {"teaser.png": FILES["a/cat/0.png"]}))
    assert (store.meta.domains, len(store.samples)) == (["a", "b"], len(FILES))
    assert "teaser.png" in said(store)


def test_a_layout_that_does_not_fit_is_refused(tmp_path):
    source = tree(tmp_path, "1.png", "2.png", "thumbs/1.png")
    with pytest.raises(InputError, match="layout: flat"):
        prepare(source)
    with pytest.raises(InputError, match="2 folders deep"):
        prepare(source, layout="domain/class")


def test_junk_changes_nothing(tmp_path):
    names = [".DS_Store", "._a.jpg", "__MACOSX/a/._0.png", ".ipynb_checkpoints/0.png", "Thumbs.db", "README.md"]
    junk = {level + name: b"junk" for level in ("", "a/", "a/cat/") for name in names}
    messy, clean = (
        prepare(write_tree(tmp_path / name, files)).meta.model_dump(exclude={"source_name"})
        for name, files in (("messy", FILES | junk), ("clean", FILES))
    )
    assert messy == clean


def test_other_files_are_named(tmp_path):
    store = prepare(write_tree(tmp_path / "source", FILES | {"a/cat/clip.mov": b"x", "labels.csv": "x", "c.zip": "x"}))
    assert all(text in said(store) for text in ("clip.mov", "manifest", "c.zip"))


def test_a_class_gap_is_reported_and_renumbers_nothing(tmp_path):
    source = tree(tmp_path, "a/ant/1.png", "a/cat/2.png", "b/cat/3.png", "b/dog/4.png")
    (source / "b/ant").mkdir()
    store = prepare(source)
    assert store.index.label.tolist() == [0, 1, 1, 2]
    assert "'a' lacks 'dog', 'b' lacks 'ant'" in said(store)


def test_renaming_the_classes_moves_no_sample(tmp_path):
    stores = []
    for names in (["1", "2", "3"], ["0", "1", "2"], ["zebra", "ant", "moth"]):
        files = {f"{site}/{names[n % 3]}/{n}.png": encoded(noise(f"{site}{n}")) for site in "ab" for n in range(30)}
        stores.append(prepare(write_tree(tmp_path / names[0], files)))
    for store in stores[1:]:
        assert np.array_equal(store.samples, stores[0].samples)
        assert np.array_equal(store.index.split, stores[0].index.split)


def test_spellings_of_one_class_are_merged_with_a_notice(tmp_path):
    decomposed = unicodedata.normalize("NFD", "café")
    store = prepare(tree(tmp_path, "a/Dog/1.png", "b/dog/2.png", "a/café/3.png", f"b/{decomposed}/4.png"))
    assert store.meta.classes == ["café", "dog"]
    assert "'Dog' and 'dog'" in said(store)


def test_awkward_domain_names_are_kept_and_get_slugs(tmp_path):
    names = ["St. Mary's", "São Paulo", "a-b", "a+b", '"q"', "$HOME", "none", "0", "NA"]
    store = prepare(tree(tmp_path, *(f"{name}/c/1.png" for name in names)))
    assert store.meta.domains == sorted(names)
    assert [store.target_domains(store.meta.slugs[name]) for name in names] == [[name] for name in names]


def test_classes_selects_before_decoding(tmp_path):
    source = write_tree(tmp_path / "source", picture_files(classes=("cat", "Dog")) | {"a/eel/broken.png": b""})
    assert prepare(source, classes=["dog"]).meta.classes == ["Dog"]
    with pytest.raises(InputError, match="Did you mean 'cat'"):
        prepare(source, classes=["cats"])


def test_duplicates_across_domains_and_splits_are_grouped_and_counted(tmp_path):
    assert prepare(write_tree(tmp_path / "clean", FILES)).meta.warnings == []
    same = {f"a/eel/{number}.png": encoded(noise("eel")) for number in range(10)}
    store = prepare(write_tree(tmp_path / "leaky", FILES | same | {"b/cat/9.png": FILES["a/dog/1.png"]}))
    groups = dict(zip(store.index.ids, store.groups, strict=True))
    assert groups["a/dog/1.png"] == groups["b/cat/9.png"]
    assert len({index_of(store)[name][2] for name in same}) == 1
    (warning,) = store.meta.warnings
    assert "more than one site: 1." in warning and ".png" not in warning


@pytest.mark.parametrize(("link", "target"), [("a/cat/up", ".."), ("a/self", "self")])
def test_a_symlink_loop_is_named(tmp_path, link, target):
    source = write_tree(tmp_path / "source", FILES)
    (source / link).symlink_to(target)
    with pytest.raises(InputError, match=f"{link}.* symlink loop"):
        prepare(source)


def test_a_linked_domain_is_read(tmp_path):
    source = write_tree(tmp_path / "source", FILES)
    (source / "c").symlink_to(write_tree(tmp_path / "elsewhere", picture_files(domains="c")) / "c")
    assert prepare(source).meta.domains == ["a", "b", "c"]


def test_folders_past_the_depth_limit_are_refused(tmp_path):
    with pytest.raises(InputError, match="32 nested folders"):
        prepare(tree(tmp_path, "d/" * 33 + "1.png"))
