from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.splits import draw_splits

quick = settings(max_examples=50, derandomize=True, deadline=None, database=None)
LABELS = st.lists(st.sampled_from(["", "p", "q"]), max_size=60)


def draw(domains, labels, groups=None, given=None, seed=0):
    nothing = [""] * len(labels)
    ids = [str(row) for row in range(len(labels))]
    return draw_splits(Catalogue(ids, list(domains), list(labels), given or nothing, groups or nothing), seed)


@pytest.mark.parametrize(
    ("count", "shares"), [(1, (1, 0, 0)), (4, (4, 0, 0)), (5, (4, 0, 1)), (10, (8, 1, 1)), (100, (80, 10, 10))]
)
def test_each_cell_is_split_and_a_tiny_one_fills_training_first(count, shares):
    labels = ["p"] * count + [""] * count
    cells = Counter(zip(labels, draw("a" * len(labels), labels), strict=True))
    for label in ("p", ""):
        assert tuple(cells[label, split] for split in ("train", "validation", "test")) == shares


@quick
@given(own=LABELS, other=LABELS)
def test_one_domain_never_affects_another(own, other):
    assert draw("a" * len(other) + "b" * len(own), other + own)[len(other) :] == draw("b" * len(own), own)


@quick
@given(labels=LABELS)
def test_class_names_do_not_matter(labels):
    renamed = [{"p": "z", "q": "0", "": ""}[label] for label in labels]
    assert draw("a" * len(labels), labels) == draw("a" * len(labels), renamed)


def test_the_seed_and_the_domain_change_the_draw():
    assert draw("a" * 50, "p" * 50) not in (draw("a" * 50, "p" * 50, seed=1), draw("b" * 50, "p" * 50))


@quick
@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("pq"), st.integers(0, 30)), min_size=1, max_size=90))
def test_a_group_stays_in_one_split(rows):
    domains, labels, groups = zip(*rows, strict=True)
    splits = draw(domains, labels, [str(group) for group in groups])
    assert len(set(zip(groups, splits, strict=True))) == len(set(groups))


def test_groups_of_mixed_classes_fill_every_split():
    splits = draw("a" * 30, "pqr" * 10, [str(row // 3) for row in range(30)])
    assert Counter(splits) == {"train": 24, "validation": 3, "test": 3}


def test_given_splits_stand_and_the_rest_are_drawn():
    splits = draw("a" * 15, "p" * 15, given=["test"] * 5 + [""] * 10)
    assert splits[:5] == ["test"] * 5
    assert Counter(splits[5:]) == {"train": 8, "validation": 1, "test": 1}
