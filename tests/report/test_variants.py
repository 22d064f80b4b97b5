import contextlib
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import udgcli
from tests.helpers import read_json, write_images
from tests.networks.tiny import write_tiny_model
from tests.report.invented import RECIPE, cells, invent
from tests.report.test_finding import words
from tests.report.test_sweeps import row
from tests.report.test_tables import PACS
from udgcli.report.figures.style import method_look, method_looks
from udgcli.report.pages.grid import published
from udgcli.report.pages.grid.figures import images
from udgcli.report.pages.grid.sweeps.section import report_sweeps
from udgcli.report.pages.grid.tables.accuracy import main_table
from udgcli.report.pages.grid.tables.beside_published import published_tables
from udgcli.settings.methods import METHODS
from udgcli.settings.schema import flatten
from udgcli.stages.experiments import experiments_from
from udgcli.stages.planning import plan_grid
from udgcli.stages.report import gather
from udgcli.stages.workspace import Workspace

DINO = {"backbone": "facebook/dinov2-small", "pretrained": True}
VIEWS = "def dim(images):\n    return images / 2\n"
SETTINGS = {
    "dataset": "images", "source": "pictures", "targets": ["west"], "steps": 2, "batch_size": 16, "folds": 1,
    "labels_per_class": [1, 2], "splits": False, "track_code": False, "methods": ["small", "head", "bare"],
    "variants": {
        "small": {"method": "simclr", "input_size": 8, "augment": "views.py:dim", "probe": "cosine", "steps": 3},
        "head": {"method": "simclr", "freeze": True, "backbone": "./tiny", "features": "joined", "probe": "trees"},
        "bare": {"method": "untrained", "backbone": "./tiny", "score_all_layers": False},
    },
}  # fmt: skip


def grid(**methods):
    """Each method is (its base, its OOD accuracy, its own settings)."""
    study = invent({name: {"x": [score]} for name, (_, score, _) in methods.items()})
    for run in study.runs:
        run.trained.base_method, _, own = methods[run.method]
        run.trained.settings = run.trained.settings.model_copy(update=own)
    return study


@pytest.mark.parametrize(
    ("own", "difference"),
    [
        ({"backbone": "edge_cnn"}, "network"),
        ({"pretrained": "weights.safetensors"}, "network"),
        ({"input_size": 16}, "network"),
        ({"steps": 2}, "training budget"),
        ({"steps": 2, "batch_size": 8}, None),
        ({"input_size": 8}, None),
        ({"learning_rate": 0.5, "augment": "photo"}, None),
    ],
)
def test_only_equal_networks_and_budgets_compare_fairly(own, difference):
    text = words(grid(scl=("scl", 70, {}), other=("scl", 80, own)))
    assert text.count("not fair") == (2 if difference else 0)
    assert (f"they differ in {difference}." in text) == bool(difference)


def test_a_method_meets_the_control_of_its_own_network_even_when_another_control_leads():
    text = words(grid(scl=("scl", 60, {}), untrained=("untrained", 40, {}), big=("untrained", 90, DINO)))
    assert text.startswith("big (frozen facebook/dinov2-small at 8 pixels) leads")
    assert "scl, is 30.0 points behind. That comparison is not fair" in text
    assert "scl gains 20.0 points over the untrained control. With one target" in text


def test_a_pretrained_control_is_called_by_its_backbone():
    study = grid(scl=("scl", 90, DINO), untrained=("untrained", 80, DINO)).for_readers()
    assert "gains 10.0 points over the frozen dinov2-small control" in words(study)
    assert "untrained" not in words(study) + str(main_table(study))


def test_each_variant_is_scored_by_its_own_headline_and_unequal_ones_are_warned_of():
    study = grid(scl=("scl", 70, {}), few=("scl", 99, {}))
    run, own = study.runs[1], {"features": "backbone", "probe": "cosine", "label_fraction": 0.1}
    run.probed.headline, run.probed.metric = own, "f1"
    study.runs[1] = replace(run, scores=pd.concat([run.scores, run.scores.assign(**own, accuracy=50.0)]))
    text = words(study)
    assert "20.0 points ahead of few, the next trained method. That comparison is not fair" in text
    assert "10% of the source labels (few)" in text
    assert "few asks for f1. All are ranked by accuracy" in text


def test_a_pretrained_result_says_so_beside_published_figures():
    study = invent({"scl": {"Photo": [95]}, "simclr": {"Photo": [50]}}, PACS, classes=sorted(published.PACS_CLASSES))
    study.runs[0].trained.settings = RECIPE.model_copy(update=DINO)
    rows = cells(list(published_tables(study))[1])
    assert {("OOD, linear", "scl", "measured, pretrained"), ("OOD, linear", "simclr", "measured")} <= rows.keys()


def test_variants_look_distinct_in_any_order_and_leave_the_built_in_looks_alone():
    names = ["scl", "domclp", "untrained", *(f"variant{number}" for number in range(8))]
    looks = method_looks(names)
    assert len({look["color"] for look in looks.values()}) == len(names)
    assert looks == method_looks(names[::-1])
    assert looks["scl"] == method_look("scl")
    crowd = method_looks([*METHODS, *(f"variant{number}" for number in range(30))])
    assert len({(look["color"], look["marker"]) for look in crowd.values()}) == len(crowd)


def test_a_variants_setting_is_swept_and_an_error_is_ranked_lowest_first():
    def experiment(weight, error, metric="mae"):
        scores = {"strong.validation": error, "strong.ood": error + 1, "ranked by": metric}
        return row(**{"variants.strong.lambda2": weight, "variants.strong.method": "scl"}) | scores

    found = report_sweeps(experiments_from([experiment(2.0, 5.0), experiment(8.0, 3.0), experiment(4.0, 0.1, "r2")]))
    (sentence,) = found.finding
    assert "validation picks variants.strong.lambda2=8 (OOD mean absolute error 4.0) for strong." in sentence
    assert "(r2)" in found.warnings[0]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("variants")):
        write_images("pictures", count=6)
        write_tiny_model(folder / "tiny", "timm")
        Path("views.py").write_text(VIEWS)
        rows = udgcli.run(out="runs", **SETTINGS)
        settings = plan_grid(flatten(SETTINGS), folder / "runs/data")
        study = gather(Workspace(settings, folder / "runs", folder / "runs/data"), partial=False)
    return folder, rows, study


def test_a_grid_of_unlike_variants_is_reported(project):
    folder, rows, _ = project
    report = folder / "runs/report"
    written = pd.read_csv(report / "results.csv")
    pd.testing.assert_frame_equal(rows, written, check_dtype=False)
    assert (written.columns[-1], set(written.role)) == ("labels_per_class", {"ood"})
    own = written.query("method == 'head' and features == 'joined' and probe == 'trees' and labels_per_class == 2")
    assert read_json(report / "metrics.json")["head"] == {"ood": pytest.approx(own.accuracy.item(), abs=1e-4)}
    assert (
        "| head | simclr | frozen tiny at 32 pixels | trees on joined | 32 |"
        in (report / "tables/variants.md").read_text()
    )
    assert "untrained" not in (report / "index.html").read_text(encoding="utf-8")
    assert "| bare |" not in (report / "tables/diagnostics.md").read_text()


def test_views_are_drawn_at_the_input_size_and_their_loss_is_survived(project, monkeypatch):
    folder, _, study = project
    drawn = []
    monkeypatch.setattr(images, "_mosaic", lambda axes, rows, *_: drawn.append(rows[0].shape[1]))
    with contextlib.chdir(folder):
        images.samples_and_views(study, study.runs)
    assert drawn == [16, 8]
    assert "views of small could not be drawn" in images.samples_and_views(study, study.runs).caption
    Path("views.py").write_text("def dim(images):\n    return 1 / 0\n")
    assert "ZeroDivisionError" in images.samples_and_views(study, study.runs).caption
