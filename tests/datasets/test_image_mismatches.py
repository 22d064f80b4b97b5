"""Sites and new images of another depth, or without colour."""

import numpy as np
import pytest
import torch
from PIL import Image

from tests.datasets.generated import encoded, prepare, write_tree
from udgcli.kinds.images.source import ImageSource
from udgcli.kinds.images.statistics import ImageStatistics
from udgcli.settings.loading import build_settings

SHADES = {"dim": 0.15, "lit": 0.65}
TINTS = {"dim": [0.7, 0.3, 0.3], "lit": [0.3, 0.6, 0.3]}


def scans(white, site="", count=6, shades=SHADES, is_deep=True):
    """The same scenes at any depth, whose classes differ in brightness or in tint."""
    random, files = np.random.default_rng(0), {}
    for label, shade in shades.items():
        for number in range(count):
            scene = random.uniform(0.8, 1.2, (16, 16, np.size(shade))) * shade * random.uniform(0.9, 1.1)
            values = (scene * white).astype("f4" if white == 1 else "u2" if is_deep else "u1")
            files[f"{site}{label}/{number}.tif"] = encoded(Image.fromarray(values.squeeze()), "TIFF")
    return files


def trained(folder, white, **options):
    files = scans(white, "north/", is_deep=white != 255, **options)
    return prepare(write_tree(folder / "train", files), layout="domain/class")


def read(store, folder, files, **reading):
    schema = store.meta.model_copy(update={"reading": store.meta.reading | reading})
    source = ImageSource(write_tree(folder / "new", files), schema, store.meta.classes)
    return np.concatenate([chunk for _, chunk in source.read()]).astype(int), source.mismatches


def in_order(store):
    return np.array(store.samples, int)[np.argsort(store.index.ids)]


@pytest.mark.parametrize(
    ("old", "new"), [(255, 4095), (255, 65535), (255, 255), (255, 1), (4095, 65535), (65535, 4095), (4095, 16383)]
)
def test_new_images_of_another_depth_look_as_in_training(tmp_path, old, new):
    store = trained(tmp_path, old)
    samples, mismatches = read(store, tmp_path, scans(new))
    assert not mismatches
    assert np.abs(samples - in_order(store)).max() <= 1


@pytest.mark.parametrize("label", SHADES)
def test_images_that_could_be_dim_or_shallow_are_a_mismatch_until_the_range_is_given(tmp_path, label):
    store, files = trained(tmp_path, 255), scans(4095, count=12, shades={label: SHADES[label]})
    (mismatch,) = read(store, tmp_path, files)[1]
    assert "pixel_range" in mismatch.message
    samples, mismatches = read(store, tmp_path, files, pixel_range=[0, 4095])
    assert not mismatches and abs(samples.mean() / 255 - SHADES[label]) < 0.03


@pytest.mark.parametrize(("count", "shade"), [(3, 0.01), (12, 0.15), (12, 0.95)])
def test_dark_or_bright_images_of_the_trained_depth_stay_as_they_are(tmp_path, count, shade):
    samples, mismatches = read(trained(tmp_path, 4095), tmp_path, scans(4095, count=count, shades={"dim": shade}))
    assert not mismatches and abs(samples.mean() / 255 - shade) < 0.05


def test_a_given_range_that_new_images_overflow_is_a_mismatch(tmp_path):
    store = prepare(write_tree(tmp_path / "train", scans(4095)), pixel_range=[0, 4095])
    assert read(store, tmp_path, scans(65535))[1]


def test_each_site_gets_its_own_depth_and_a_site_of_dim_images_stays_dim(tmp_path):
    files = scans(65535, "a/") | scans(4095, "b/") | scans(16383, "c/") | scans(65535, "d/", shades={"dim": 0.15})
    store = prepare(write_tree(tmp_path / "train", files))
    samples = in_order(store)
    assert np.abs(samples[12:] - np.concatenate([samples[:12]] * 3)[:30]).max() <= 1
    again, mismatches = read(store, tmp_path, {name: files[name] for name in files if name[0] in "ab"})
    assert not mismatches and np.array_equal(again, samples[:24])


def test_one_hot_pixel_does_not_darken_the_other_images(tmp_path):
    hot = np.full((16, 16), 500, "u2")
    hot[0, 0] = 65535
    files = scans(4095, count=30) | {"lit/hot.tif": encoded(Image.fromarray(hot), "TIFF")}
    assert prepare(write_tree(tmp_path / "train", files)).meta.reading["depths"]["ranges"] == {"integer": [[0, 4095]]}


def test_grey_images_are_a_mismatch_only_where_the_labels_go_with_colour(tmp_path):
    def coloured(name, tints):
        files = scans(255, "a/", 10, tints, is_deep=False) | scans(255, "b/", 3, tints, is_deep=False)
        return prepare(write_tree(tmp_path / name, files))

    store, grey = coloured("telling", TINTS), scans(255, is_deep=False)
    assert not read(store, tmp_path / "handful", scans(255, count=2, is_deep=False))[1]
    assert not read(store, tmp_path / "colour", scans(255, shades=TINTS, is_deep=False))[1]
    (mismatch,) = read(store, tmp_path, grey)[1]
    assert "grey" in mismatch.message
    strongest_bands = {int(images.mean((0, 2, 3)).argmax()) for images in mismatch.alternatives}
    assert strongest_bands == {0, 1, 2}
    assert not read(coloured("alike", dict.fromkeys(TINTS, TINTS["dim"])), tmp_path, grey)[1]


@pytest.mark.parametrize("shades", [SHADES, TINTS])
def test_statistics_tell_brightness_and_colour_and_are_the_same_in_torch(tmp_path, shades):
    store = prepare(
        write_tree(tmp_path / "train", scans(255, "a/", shades=shades, is_deep=False)), layout="domain/class"
    )
    features = ImageStatistics.fit(store, np.arange(12), build_settings({}))
    vectors, is_lit = features(store.samples), store.index.label == 1
    assert (vectors[is_lit].min(0) > vectors[~is_lit].max(0)).any()
    example = features.example(3)
    np.testing.assert_allclose(features.module()(torch.from_numpy(example)), features(example), atol=1e-3)
