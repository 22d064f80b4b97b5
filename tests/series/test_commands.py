from pathlib import Path

import numpy as np
import pytest

import udgcli
from tests.helpers import read_csv, udg
from tests.series.recordings import CHANNELS, as_arrays, long_frame, saved, write_folders
from udgcli.common.errors import InputError
from udgcli.kinds.series.minirocket import MiniRocket
from udgcli.settings.methods import METHODS

NEW = long_frame(["east"], count=24, seed=1)
TRUTH = NEW.groupby("recording", sort=False).label.first()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("series"))
        udg("fit", saved(long_frame()), "--to", "model", "--effort", "quick")
        return Path("model").absolute()


def test_predictions_follow_the_inputs_order_at_any_rate_and_length(model):
    frame = long_frame(["east"], points=150, rates={"east": 50}, seed=1).sample(frac=1, random_state=0)
    frame = frame[(frame.time < 2) | (frame.recording != "east3")]
    udg("predict", model, saved(frame[["right", "time", "recording", "left"]]), "--to", "labels.csv")
    truth = frame.groupby("recording", sort=False).label.first()
    assert [(row["id"], row["label"]) for row in read_csv("labels.csv")] == list(truth.items())


def test_every_form_of_new_recordings_is_read(model):
    bundle, x = udgcli.load_bundle(model), as_arrays(NEW)["x"]
    np.save("new.npy", x)
    for source in ("new.npy", x, x.transpose(0, 2, 1), [each[:, : 36 + row] for row, each in enumerate(x)], NEW):
        assert bundle.predict(source).label.tolist() == TRUTH.tolist()
    assert bundle.evaluate(write_folders(NEW)).accuracy == 100
    assert bundle.predict("recordings/east/fast/east1.csv").label.tolist() == ["fast"]
    x[1] = np.nan
    assert bundle.predict(x[:3]).label.tolist() == ["slow", "", "slow"]


def test_other_channels_and_units_are_refused(model):
    bundle = udgcli.load_bundle(model)
    with pytest.raises(InputError, match="'right'"):
        bundle.predict(NEW.drop(columns="right"))
    with pytest.raises(InputError, match="3 channels"):
        bundle.predict(np.zeros((2, 3, 60)))
    with pytest.raises(InputError, match="another unit"):
        bundle.predict(NEW.assign(**{name: NEW[name] / 1000 for name in CHANNELS}))


def test_pages_draw_traces_and_the_bundle_holds_none(model):
    udg("suggest", model, saved(NEW), "--to", "asked.csv", "--count", 4)
    assert 'alt="Contact sheet"' in Path("asked.html").read_text()
    labels = {row["id"]: TRUTH[row["id"]] for row in read_csv("asked.csv")}
    assert udgcli.load_bundle(model).adapt("long.csv", labels, force=True).evaluate("long.csv").accuracy == 100
    assert not any(b"north0" in file.read_bytes() for file in model.rglob("*") if file.is_file())


def test_windows_of_numbers_come_with_their_start_and_features_are_computed_once(monkeypatch):
    measured, measure = [], MiniRocket.measure
    monkeypatch.setattr(MiniRocket, "measure", lambda self, x: measured.append(len(x)) or measure(self, x))
    frame = long_frame().assign(label=lambda frame: frame.label.map({"slow": 1.5, "fast": 4.5}))
    udg("fit", saved(frame), "--to", "model", "--effort", "quick", window=40, hop=20, task="regression")
    # Once to scale them, and once for the folds.
    assert sum(measured) < 3 * 48
    udg("predict", "model", saved(NEW[:120]), "--to", "values.csv")
    rows = read_csv("values.csv")
    assert [(row["recording"], float(row["start"])) for row in rows] == [
        (f"east{n}", t) for n in (0, 1) for t in (0, 1)
    ]
    assert [float(row["value"]) for row in rows] == pytest.approx([1.5, 1.5, 4.5, 4.5], abs=0.5)


def test_every_method_that_needs_no_pixels_takes_a_step():
    from tests.helpers import make_trainer, run_steps
    from udgcli.settings.loading import build_settings
    from udgcli.stages.prepare import prepare_store

    store = prepare_store(build_settings({"dataset": "series", "source": saved(long_frame())}), Path("data"))
    for name, entry in METHODS.items():
        if entry.trains and not entry.images_only:
            terms = run_steps(make_trainer(store, name), stop=1)
            assert all(np.isfinite(float(value)) for value in terms.values()), name


def test_onnx_gives_the_same_probabilities():
    import onnxruntime

    np.savez("train.npz", **as_arrays(long_frame()))
    udg("fit", "train.npz", "--to", "model", "--effort", "quick", "--onnx")
    x = as_arrays(NEW)["x"]
    (found,) = onnxruntime.InferenceSession("model/model.onnx").run(["probabilities"], {"samples": x})
    expected = udgcli.load_bundle("model").predict(x, probabilities=True)
    np.testing.assert_allclose(found, expected[["p_fast", "p_slow"]], atol=1e-4)
