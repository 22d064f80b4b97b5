from itertools import product

import pytest

from tests.helpers import read_csv, udg
from udgcli.common.errors import InputError
from udgcli.report.pages.grid.sweeps.finder import find_sweeps
from udgcli.stages.experiments import experiments_from

DEFAULTS = {"lambda1": 1.0, "lambda2": 1.0, "kernel": "gaussian", "angles": "[0, 30, 60, 90]"}


def row(validation=50.0, ood=50.0, state=None, typ="branch_commit", **settings):
    """As `dvc.api.exp_show` gives it."""
    name = "-".join(map(str, settings.values())) or "plain"
    scores = {"scl.validation": validation, "scl.id": 70.0, "scl.ood": ood, "raw.validation": 40.0, "raw.ood": 30.0}
    return {"Experiment": name, "rev": "abc", "typ": typ, "State": state, **scores, **DEFAULTS, **settings}


def sweeps_of(rows):
    return [(sweep.keys, len(sweep.members)) for sweep in find_sweeps(experiments_from(rows).finished)]


GRID = [row(50 + a + b, 50 - a - b, lambda1=a, lambda2=b) for a, b in product([0.5, 2.0], [0.5, 2.0, 10.0])]


def test_a_grid_and_a_line_among_the_same_experiments_are_told_apart():
    assert sweeps_of([*GRID, row(kernel="linear"), row(kernel="sigmoid")]) == [
        (("lambda1", "lambda2"), 6),
        (("kernel",), 2),
    ]


def test_two_lines_that_cross_are_no_grid():
    assert sweeps_of([row(), row(lambda1=2.0), row(lambda2=2.0), row(lambda2=3.0)]) == [
        (("lambda1",), 2),
        (("lambda2",), 3),
    ]


def test_values_are_ordered_by_size_inside_lists_too():
    angles = ["[0, 120]", "[0, 15]", "[0, 45]", "['0', '45']"]
    (sweep,) = find_sweeps(experiments_from([row(angles=value) for value in angles]).finished)
    assert sweep.values("angles") == ["[0, 15]", "[0, 45]", "[0, 120]"]


def test_scores_that_an_unfinished_experiment_inherited_are_not_used():
    found = experiments_from([row(typ="baseline"), row(lambda2=2.0, state="Failed"), row(lambda2=3.0)])
    assert [each.name for each in found.finished] == ["3.0"]
    assert found.unfinished == ["2.0 (failed)"]
    with pytest.raises(InputError, match="dvc exp run --queue"):
        experiments_from([row(typ="baseline")])


def test_a_sweep_is_ranked_by_validation_and_the_target_is_an_oracle(monkeypatch, tmp_path):
    rows = [*GRID, row(61.0, kernel="linear"), row(kernel="sigmoid")]
    monkeypatch.setattr("dvc.api.exp_show", lambda: rows)
    output = udg("report", "--experiments", "--out", tmp_path)
    assert "validation picks lambda1=2, lambda2=10 (OOD 38.0%) for scl" in output
    assert "oracle that sees the target picks lambda1=0.5, lambda2=0.5 (OOD 49.0%)" in output
    assert "for raw" not in output
    assert {path.stem for path in (tmp_path / "report/figures").iterdir()} == {"sweep-lambda1-lambda2", "sweep-kernel"}
    assert len(read_csv(tmp_path / "report/experiments.csv")) == 2 * len(rows)


def test_experiments_need_a_dvc_project():
    assert "needs a DVC project" in udg("report", "--experiments", status=2)
