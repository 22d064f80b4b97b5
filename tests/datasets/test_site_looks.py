import numpy as np
import pytest

from tests.datasets.test_digits import prepare, write_idx
from udgcli.common.errors import InputError


def site_looks(folder, *overrides):
    """Every digit is the same, so two pictures differ by their looks alone."""
    source = write_idx(folder.parent / "idx", 500)
    return prepare(folder, "dataset=site-looks", f"source={source}", *overrides)


def looks(store, domains):
    return {picture.tobytes() for picture in store.samples[store.rows(domains)]}


def test_each_site_has_one_look_and_the_new_sites_have_others(tmp_path):
    store = site_looks(tmp_path / "out", "sites=20")
    sites = store.source_domains("new")
    assert [len(looks(store, [site])) for site in sites] == [1] * 20
    assert len(looks(store, ["new"])) == 50
    assert len(looks(store, store.meta.domains)) == 70
    assert len(set(store.index.ids)) == 500
    assert all(len(set(store.index.label[store.rows([site])])) == 10 for site in sites)


def test_the_new_sites_are_the_same_however_many_others_there_are(tmp_path):
    few, many = (site_looks(tmp_path / str(sites), f"sites={sites}") for sites in (3, 200))
    assert np.array_equal(few.samples[few.rows(["new"])], many.samples[many.rows(["new"])])
    assert [len(many.rows(many.source_domains("new"), split)) for split in ("train", "test")] == [320, 40]


def test_without_strength_every_site_is_white_on_black(tmp_path):
    store = site_looks(tmp_path / "out", "look_strength=0", "channels=1")
    assert len(looks(store, store.meta.domains)) == 1
    assert store.samples[0, 0, 20].max() == 0 < store.samples[0, 0, 3].max()


def test_more_sites_than_the_digits_can_fill_are_refused(tmp_path):
    with pytest.raises(InputError, match="500 digits"):
        site_looks(tmp_path / "out", "sites=300")
