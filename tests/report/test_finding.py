import pytest

from tests.report.invented import invent
from udgcli.report.pages.grid.cautions import cautions
from udgcli.report.pages.grid.finding import finding
from udgcli.report.pages.grid.ranking import rank

DIGITS = {"sizes": dict.fromkeys(["original", "solarized", "posterized", "warped"], 1000), "dataset": "mnist-c"}


def words(study):
    return " ".join(finding(study, rank(study)) + cautions(study))


def test_the_leader_has_the_best_mean_over_targets():
    text = words(
        invent({"scl": {"x": [90], "y": [50]}, "simclr": {"x": [70], "y": [80]}, "raw": {"x": [60], "y": [60]}})
    )
    assert text.startswith("simclr leads with 75.0% on average over 2 held-out targets.")
    assert "gains 15.0 points over the raw control" in text
    assert "5.0 points ahead of scl" in text
    assert "single seed" in text
    assert "has seen that target" not in text


def test_a_choice_on_one_target_says_so_and_names_the_fair_choice():
    text = words(invent({"scl": {"x": [80]}, "simclr": {"x": [70]}}))
    assert "has seen that target; source validation accuracy alone picks simclr" in text
    assert "No control was run" in text


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ([70, 71, 72], "larger than the noise (95% interval 8.5 to 13.5 over 3 seeds)"),
        ([55, 63, 71], "within the noise"),
        ([63, 64, 65.4], "may be noise once every pair"),
        ([70, 70, 70], "noise cannot be estimated"),
    ],
)
def test_the_gain_is_weighed_against_the_noise(scores, verdict):
    study = invent({"scl": {"x": scores}, "untrained": {"x": [60, 60, 60]}, "simclr": {"x": [51, 65, 55]}})
    assert verdict in finding(study, rank(study))[1]


def test_a_winning_control_is_not_hidden():
    assert "No trained method beats this control" in words(invent({"scl": {"x": [60]}, "raw": {"x": [70]}}))


def test_a_tie_has_no_single_leader():
    assert words(invent({"scl": {"x": [60]}, "raw": {"x": [60]}})).startswith("scl and raw tie")


def test_a_method_that_skipped_the_hard_target_does_not_win_by_it():
    text = words(invent({"scl": {"x": [90], "y": [51]}, "simclr": {"x": [80], "y": [0]}}, missing=["simclr-y-0"]))
    assert text.startswith("scl leads with 90.0% on the held-out target x.")
    assert "only the 1 pair of target and seed" in text
    assert "simclr-y-0" in text


def test_methods_with_no_run_in_common_are_not_ranked():
    study = invent({"scl": {"x": [90, 90]}, "simclr": {"x": [80, 80]}}, missing=["scl-x-0", "simclr-x-1"])
    assert "cannot be ranked" in words(study)


@pytest.mark.parametrize(
    ("target", "operations", "is_matched"),
    [
        ("warped", ["shear"], True),
        ("warped", ["solarize", "rotate"], False),
        ("solarized", ["solarize"], True),
        ("posterized", ["contrast"], False),
        ("posterized", ["posterize"], True),
        ("original", ["shear", "solarize", "posterize"], False),
    ],
)
def test_an_augmentation_that_made_the_target_is_flagged(target, operations, is_matched):
    assert (
        "matches the target" in words(invent({"scl": {target: [60]}}, operations=operations, **DIGITS))
    ) == is_matched


def test_a_users_domain_is_not_taken_for_a_synthetic_one():
    assert "matches" not in words(invent({"scl": {"warped": [60]}}, DIGITS["sizes"], operations=["shear"]))


def test_a_rotated_target_gives_the_range():
    study = invent({"scl": {"0": [60]}}, {"0": 500, "90": 500, "330": 500}, "rotated-mnist", operations=["rotate"])
    assert "rotate by up to 15 degrees, and 0 is 30 from the nearest source" in words(study)


def test_collapse_leakage_small_sites_and_the_commonest_class_are_warned_of():
    study = invent({"scl": {"x": [40]}}, {"x": 30, "y": 1000})
    study.runs[0].probed.diagnostics["projection"].collapsed = True
    study.store.meta.warnings.append("Leakage: age gives the label away.")
    text = words(study)
    for expected in ("collapsed", "scl-x-0 (projection)", "Leakage: age", "error in x (30)", "method in x (50.0%)"):
        assert expected in text


def test_runs_with_different_networks_are_not_compared_in_silence():
    study = invent({"raw": {"x": [60]}, "scl": {"x": [80]}, "simclr": {"x": [70]}})
    study.runs[0].trained.settings.backbone = "identity"
    assert "not fair" not in words(study)
    study.runs[1].trained.settings.backbone = "edge_cnn"
    assert "The runs differ in `backbone`" in words(study)
