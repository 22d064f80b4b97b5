"""What counts as a sample, and which label it gets: masks, copies, udg's own files, Parquet, and new images."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL.PngImagePlugin import PngInfo

from tests.datasets.generated import (
    encoded,
    index_of,
    noise,
    picture_files,
    prepare,
    read_new,
    said,
    under,
    write_tree,
    write_zip,
)
from udgcli.common.errors import InputError
from udgcli.datasets.files.ignoring import is_ignored
from udgcli.datasets.store import Schema
from udgcli.kinds.images.source import ImageSource
from udgcli.settings.loading import build_settings

FILES = picture_files()
NAMES = list(FILES)
RELEASED = Path(__file__).parents[1] / "stages/formats/version1/images"


def pictures(*names):
    return {name: encoded(noise(name)) for name in names}


def surveyed(source, **values):
    return ImageSource(source, settings=build_settings(values)).survey(values).overrides


def new_images(source, classes=(), schema=None):
    return ImageSource(source, schema or Schema(kind="images", shape=[3, 16, 16]), classes)


@pytest.mark.parametrize(
    ("image", "masks"),
    [
        ("{}.png", ["{}_mask.png", "{}_mask_1.png"]),
        ("{}.jpg", ["{}-Segmentation.PNG"]),
        ("{}.png", ["{}.gt.png"]),
        ("img_{}.png", ["mask_{}.png"]),
        ("images/{}.jpg", ["masks/{}.png"]),
        ("seg_{}.png", ["labels/seg_{}.png"]),
    ],
)
def test_masks_are_warned_of_and_the_suggested_setting_drops_them(tmp_path, image, masks):
    cases = [(f"{site}/{label}/", f"case{n}") for site in "ab" for label in ("cat", "dog") for n in range(2)]
    images = pictures(*(folder + image.format(case) for folder, case in cases))
    drawn = pictures(*(folder + mask.format(case) for folder, case in cases for mask in masks))
    source = write_tree(tmp_path / "source", images | drawn)
    globs = surveyed(source)["ignore_files"]
    (warning,) = prepare(source).meta.warnings
    assert warning.startswith(f"{len(drawn)} of") and str(globs) in warning and "case" not in warning
    store, clean = prepare(source, ignore_files=globs), prepare(write_tree(tmp_path / "clean", images))
    assert (store.meta.fingerprint, store.meta.warnings) == (clean.meta.fingerprint, [])
    assert store.meta.source_fingerprint == clean.meta.source_fingerprint
    assert read_new(store, source)[0] == read_new(clean, source)[0] == sorted(images)


def test_classes_that_speak_of_masks_or_labels_are_kept(tmp_path):
    files = picture_files(classes=("mask", "with_mask", "bare", "no_label", "torn_label"))
    assert surveyed(write_tree(tmp_path / "source", files)) == {"layout": "domain/class"}


def test_what_a_glob_matches():
    matching = ["*_MASK.png", "cat", "a/cat", "cat/", "./a/*", "*/cat/*", "**/a/**", "a\\cat\\1_mask.png"]
    others = ["ca", "c*.png", "b/*", "mask.png"]
    assert [glob for glob in matching + others if is_ignored("a/cat/1_mask.png", [glob])] == matching


def test_ignore_files_reaches_manifests_and_lists(tmp_path):
    source = write_tree(
        tmp_path / "source", FILES | {"train.txt": "\n".join(NAMES), "list.csv": "\n".join(["path", *NAMES])}
    )
    for store in (
        prepare(source, split_lists=True, ignore_files="1.*"),
        prepare(source / "list.csv", ignore_files="1.*"),
    ):
        assert sorted(store.index.ids) == NAMES[::2]
    with pytest.raises(InputError, match="leaves out every file"):
        prepare(source, ignore_files="*")


@pytest.mark.parametrize(("pattern", "whole"), [("{site}/{split}", "full"), ("{split}/{site}", "All")])
def test_a_folder_that_repeats_the_splits_is_left_out(tmp_path, pattern, whole):
    files = {
        f"{pattern.format(site=site, split=folder)}/{label}/{split}.png": encoded(noise(site + label + split))
        for site in "ab"
        for label in ("cat", "dog")
        for split in ("train", "crossval", "test")
        for folder in (split, whole)
    }
    store = prepare(write_tree(tmp_path / "source", files))
    assert (store.meta.domains, store.meta.classes, store.meta.warnings) == (["a", "b"], ["cat", "dog"], [])
    assert Counter(store.index.split) == {"train": 4, "validation": 4, "test": 4}
    assert "Left out 12 files" in said(store)


@pytest.mark.parametrize(
    ("labelled", "rest", "domains"),
    [
        ("{site}/{label}", "{site}", ["a", "b"]),
        ("{site}/{label}", "{site}/unlabelled", ["a", "b"]),
        ("{site}/{label}", "{site}/_Unlabeled/week1", ["a", "b"]),
        ("{site}/{label}", "{site}/no_label", ["a", "b"]),
        ("{site}/labeled/{label}", "{site}/unlabeled", ["a", "b"]),
        ("labelled/{site}/{label}", "unlabelled/{site}", ["a", "b"]),
        ("{label}", "unlabelled", ["all"]),
        ("labelled/{label}", "unlabelled", ["all"]),
    ],
)
def test_a_few_labelled_images_among_many_without(tmp_path, labelled, rest, domains):
    labels = {f"{labelled.format(site=s, label=label)}/{s}.png": label for s in "ab" for label in ("cat", "dog")}
    labels |= {f"{rest.format(site=site)}/{site}{n}.png": "" for site in "ab" for n in range(4)}
    source = write_tree(tmp_path / "source", pictures(*labels))
    store = prepare(source, **surveyed(source))
    assert {name: label for name, (_, label, _) in index_of(store).items()} == labels
    assert store.meta.domains == domains
    new = new_images(source, ["cat", "dog"]).listing
    assert dict(zip(new.ids, new.labels, strict=True)) == labels


def test_without_the_setting_an_unlabelled_folder_stays_a_class_with_a_notice(tmp_path):
    store = prepare(write_tree(tmp_path / "source", picture_files(classes=("cat", "unlabelled"))))
    assert store.meta.classes == ["cat", "unlabelled"]
    assert "set `missing_values: ['unlabelled']`" in said(store)


@pytest.mark.parametrize("out", ["runs", "a/runs", "."])
def test_what_udg_wrote_changes_nothing(tmp_path, out):
    users = {"b/meta.json": '{"format_version": 1}'}
    source = write_tree(tmp_path / "source", FILES | users)
    before = prepare(source).meta
    shutil.copytree(RELEASED / "runs", source / out, dirs_exist_ok=True)
    shutil.copytree(RELEASED / "bundle", source / "model")
    signed = PngInfo()
    signed.add_text("Software", "udg")
    written = pictures(f"{out}/report/figures/1.png", "new/x/1.png", "dvc_plots/static/1.png") | {
        f"{out}/report/summary.json": '{"format_version": 1, "finding": []}',
        **dict.fromkeys([".udg-output", "new/.udg-output", "params.yaml", "dvc.yaml", "dvc.lock"], ""),
    }
    assert prepare(write_tree(source, written)).meta == before
    write_tree(source, {"a/todo.csv": "id,label", "a/todo.png": encoded(noise("sheet"), pnginfo=signed)})
    assert prepare(source).meta.source_fingerprint == before.source_fingerprint


def write_shard(path, names, has_paths=False, label="label", **columns):
    table = pa.table(
        {
            "image": [{"bytes": FILES[name], "path": name if has_paths else None} for name in names],
            label: [-1 if name == NAMES[-1] else int("cat" in name) for name in names],
            **columns,
        }
    )
    about = {"info": {"features": {label: {"names": ["dog", "cat"], "_type": "ClassLabel"}}}}
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table.replace_schema_metadata({"huggingface": json.dumps(about)}), path, row_group_size=3)
    return path


@pytest.mark.parametrize(("has_paths", "label"), [(False, "label"), (True, "dx")])
def test_image_parquet_as_a_source_and_as_new_samples(tmp_path, has_paths, label):
    source = write_shard(tmp_path / "x.parquet", NAMES, has_paths, label, domain=[name[0] for name in NAMES])
    store = prepare(source)
    labels = [name[2:5] for name in NAMES[:-1]] + [""]
    assert store.index.ids == (NAMES if has_paths else list("01234567"))
    assert [entry[:2] for entry in index_of(store).values()] == list(zip("aaaabbbb", labels, strict=True))
    assert np.array_equal(store.samples.transpose(0, 2, 3, 1), [noise(name) for name in NAMES])
    ids, samples = read_new(store, source)
    new = new_images(source, schema=store.meta).listing.rows
    assert np.array_equal(samples, store.samples)
    assert (len(ids), new.classes([]), new.text("domain")) == (len(NAMES), labels, list("aaaabbbb"))


def test_a_folder_of_shards_gives_domains_and_splits(tmp_path):
    for site in "ab":
        for split, ending in (("train", "0.png"), ("test", "1.png")):
            names = [name for name in NAMES if name[0] == site and name.endswith(ending)]
            last = write_shard(tmp_path / f"set/{site}/{split}-00000-of-00001.parquet", names, has_paths=True)
    store = prepare(tmp_path / "set")
    found = {name: (domain, split == "train") for name, (domain, _, split) in index_of(store).items()}
    assert found == {name: (name[0], name.endswith("0.png")) for name in NAMES}
    write_shard(last, NAMES[:1])
    assert prepare(tmp_path / "set").meta.source_fingerprint != store.meta.source_fingerprint
    last.write_bytes(last.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"test-00000-of-00001\.parquet as Parquet"):
        prepare(tmp_path / "set")


def test_parquet_with_plain_bytes(tmp_path):
    pq.write_table(pa.table({"hash": [b"\1"] * 8, "photo": list(FILES.values())}), tmp_path / "x.parquet")
    assert np.array_equal(prepare(tmp_path / "x.parquet").samples[3].transpose(1, 2, 0), noise(NAMES[3]))


def test_a_manifest_of_new_images(tmp_path):
    rows = [f"{name},{name[2:5].upper()},,00{row}" for row, name in enumerate(NAMES)]
    write_tree(tmp_path, FILES | {"old.csv": "\n".join(["photo,dx,x,y", *rows]), "table.csv": "age,label\n4,cat"})
    store = prepare(tmp_path / "old.csv", path_column="photo", label_column="dx")
    source = write_tree(tmp_path, {"new.csv": "\n".join(["File,DX,site,Patient ID", *rows])}) / "new.csv"
    ids, samples = read_new(store, source)
    new = new_images(source, schema=store.meta).listing.rows
    assert ids == NAMES and np.array_equal(samples, store.samples)
    assert (new.classes(["cat"])[1:3], new.text("patient_id")[:2]) == (["cat", "DOG"], ["000", "001"])
    with pytest.raises(InputError, match="lists none"):
        read_new(store, tmp_path / "table.csv")


@pytest.mark.parametrize("pattern", ["{}/1.png", "site/{}/1.png", "w/test/{}/day/1.png", "{}/site/1.png"])
def test_the_labels_of_new_images_come_from_the_folders_named_like_classes(tmp_path, pattern):
    files = pictures(*map(pattern.format, ("Cat", "dog", "eel")))
    for source in (write_tree(tmp_path / "new", files), write_zip(tmp_path / "new.zip", under("new/", files))):
        assert new_images(source, ["cat", "dog"]).listing.labels == ["cat", "dog", "eel"]


def test_only_the_chosen_new_images_are_read(tmp_path):
    write_tree(tmp_path, FILES | {"broken.png": b"x"})
    shown = new_images(tmp_path).show([NAMES[5], NAMES[2]])
    assert list(shown) == [NAMES[2], NAMES[5]]
    assert np.array_equal(shown[NAMES[5]].transpose(1, 2, 0), noise(NAMES[5]).resize((192, 192)))


def test_no_file_name_is_recorded_for_new_images(tmp_path):
    source = write_tree(tmp_path / "source", FILES | pictures("a/cat/Jane.png", "a/cat/Jane_mask.png", "b/cat/Joe.png"))
    meta = prepare(source, ignore_files=["Joe.png", "*.bak"]).meta
    assert meta.reading["ignore_files"] == ["*.bak"]
    assert len(meta.warnings) == 1 and "Jane" not in meta.warnings[0]


def test_one_level_of_folders_is_in_doubt_unless_the_layout_is_given(tmp_path):
    source = write_tree(tmp_path / "scans", pictures("ill/1.png", "well/2.png"))
    assert "layout=class" in ImageSource(source, settings=build_settings({})).survey([]).source.doubt
    assert not ImageSource(source, settings=build_settings({"layout": "domain"})).survey(["layout"]).source.doubt


def test_blank_images_are_no_copies_of_each_other(tmp_path):
    blank, copied = encoded(noise("1").point(lambda _: 0)), encoded(noise("2"))
    files = {"a/cat/1.png": blank, "a/cat/2.png": blank, "b/dog/3.png": copied, "b/dog/4.png": copied}
    groups = prepare(write_tree(tmp_path / "source", files)).groups
    assert groups[0] != groups[1] and groups[2] == groups[3]
