import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.series.recordings import CHANNELS, as_arrays, long_frame, read, saved, wave, write_folders
from udgcli.common.errors import InputError
from udgcli.kinds.detect import detect_source
from udgcli.kinds.series.source import SeriesSource
from udgcli.settings.loading import build_settings

FRAME = long_frame()
ARRAYS = as_arrays(FRAME)


def assert_same(found, tolerance=0.0):
    """As the arrays, in whatever order."""
    draft, samples = found
    order, expected = np.argsort(samples[:, :, :3].sum((1, 2))), np.argsort(ARRAYS["x"][:, :, :3].sum((1, 2)))
    np.testing.assert_allclose(samples[order], ARRAYS["x"][expected], atol=tolerance)
    assert np.array(draft.labels)[order].tolist() == ARRAYS["label"][expected].tolist()
    assert np.array(draft.domains)[order].tolist() == ARRAYS["site"][expected].tolist()


def dates(frame, form):
    return (pd.Timestamp("2024-02-01 23:59:58") + pd.to_timedelta(frame.time, "s")).dt.round("ms").dt.strftime(form)


LONG_TABLES = {
    "plain": lambda frame: frame,
    "shuffled": lambda frame: frame.sample(frac=1, random_state=0).reset_index(names=""),
    "numbered at each site": lambda frame: frame.assign(recording=frame.recording.str[-1]),
    "numbered for each class": lambda frame: frame.assign(recording=frame.recording.str[-1].astype(int) // 2),
    "other names": lambda frame: frame.rename(columns={"recording": "Trial ID", "time": "t", "label": "activity"}),
    "people as sites": lambda frame: frame.rename(columns={"site": "subject"}),
    "iso dates": lambda frame: frame.assign(time=dates(frame, "%Y-%m-%dT%H:%M:%S.%f")),
    "day first": lambda frame: frame.assign(time=dates(frame, "%d/%m/%Y %H:%M:%S.%f")),
    "whole seconds": lambda frame: frame.assign(time=frame.time.astype(int)),
    "jitter": lambda frame: frame.assign(time=frame.time + np.random.default_rng(0).uniform(0, 0.01, len(frame))),
    "a site in milliseconds": lambda frame: frame.assign(time=frame.time * np.where(frame.site == "west", 1000, 1)),
    "a counter and an age": lambda frame: frame.assign(line=range(len(frame)), age=frame.site.str.len()),
    "one label each": lambda frame: frame.assign(label=frame.label.where(frame.time == 0)),
    "stray capitals": lambda frame: frame.assign(site=frame.site.where(frame.index != 5, "NORTH")),
    "a row without a time": lambda frame: pd.concat([frame, frame[:1].assign(time=np.nan)]),
    "doubled rows": lambda frame: pd.concat([frame, frame[:100]]),
}


@pytest.mark.parametrize("form", LONG_TABLES)
def test_a_long_table_is_recognised_and_gives_the_arrays(form):
    assert_same(read(saved(LONG_TABLES[form](FRAME))))


def test_arrays_folders_archives_and_manifests_give_the_same():
    np.savez("plain.npz", **ARRAYS)
    np.savez("turned.npz", X=ARRAYS["x"].transpose(0, 2, 1), y=ARRAYS["label"].astype("S"), subject=ARRAYS["site"])
    folders = write_folders(FRAME, sep=";", decimal=",")
    files = sorted(Path(folders).rglob("*.csv"))
    listed = {"path": files, "site": [file.parts[1] for file in files], "label": [file.parts[2] for file in files]}
    for source in (
        "plain.npz",
        "turned.npz",
        folders,
        shutil.make_archive("packed", "zip", folders),
        saved(pd.DataFrame(listed), "manifest.csv"),
        write_folders(FRAME, "bare", header=False),
        write_folders(FRAME, "labelled", ["time", "label", *CHANNELS]),
    ):
        assert_same(read(source))


def visits(count, name):
    random, people = np.random.default_rng(0), np.arange(40).repeat(count)
    own = {"patient_id": people, "site": people % 3, "label": people % 2, name: np.tile(np.arange(count), 40)}
    return pd.DataFrame(own | {"weight": random.normal(70, 9, len(people)), "pulse": random.normal(size=len(people))})


@pytest.mark.parametrize(
    "frame",
    [
        visits(5, "time"),
        visits(24, "visit"),
        visits(24, "month"),
        visits(60, "time").assign(label=lambda frame: frame.weight.round(1) + frame.pulse),
        visits(30, "shift")
        .drop(columns=["patient_id", "shift"])
        .sort_values("label")
        .rename_axis("index")
        .reset_index(),
    ],
)
def test_visits_and_sorted_rows_stay_a_table(frame):
    assert detect_source(saved(frame), {}).overrides["dataset"] == "table"


@pytest.mark.parametrize("name", ["parkinsons", "beijing_air"])
def test_real_tables_with_a_time_stay_tables(real_data, name):
    frame = pd.read_csv(real_data / "tables" / f"{name}.csv.gz", nrows=3000)
    assert detect_source(frame, {}).overrides["dataset"] == "table"


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.rename(columns={"recording": "k", "time": "z"}).sample(frac=1, random_state=0),
        lambda frame: frame.rename(columns={"recording": "k"}).drop(columns="time"),
        lambda frame: frame.drop(columns="recording").assign(time=np.arange(len(frame)) / 20),
        lambda frame: frame.assign(label=frame.left * 3),
    ],
)
def test_a_doubtful_table_stops_and_names_the_settings(change):
    with pytest.raises(InputError, match=r"`recording_column` and `time_column`.*dataset=table"):
        detect_source(saved(change(FRAME)), {})


def test_named_columns_settle_a_doubt():
    frame = FRAME.rename(columns={"recording": "k", "time": "z"}).sample(frac=1, random_state=0)
    assert_same(read(saved(frame), recording_column="k", time_column="z"))


def test_sites_come_to_the_slowest_rate_without_aliasing():
    times = np.arange(300) / 100
    fast = wave("fast", times, 0) + np.sin(2 * np.pi * 41 * times)
    extra = pd.DataFrame({"recording": "r", "site": "east", "label": "fast", "time": times})
    frame = pd.concat([extra.assign(left=fast[0], right=fast[1]), long_frame(rates={"north": 50, "south": 50})])
    _, samples = read(saved(frame))
    assert samples.shape == (25, 2, 60)
    np.testing.assert_allclose(samples[0, :, 5:-5], wave("fast", np.arange(60) / 20, 0)[:, 5:-5], atol=0.02)


def test_short_gaps_are_bridged_and_long_ones_stay_missing():
    frame = FRAME.copy()
    frame.loc[10, "left"], frame.loc[12, "right"], frame.loc[130:160, "left"] = np.nan, -9999, np.nan
    _, samples = read(saved(frame.drop(index=[20, *range(100, 120)])))
    x = ARRAYS["x"]
    for channel, point in ((0, 10), (1, 12), (0, 20)):
        assert samples[0, channel, point] == pytest.approx(x[0, channel, [point - 1, point + 1]].mean(), abs=1e-4)
    assert np.isnan(samples[1]).all(0).tolist() == [False] * 40 + [True] * 20
    assert np.flatnonzero(np.isnan(samples[2, 0])).tolist() == list(range(10, 41))


def test_windows_take_their_own_labels_and_never_span_a_split_or_a_pause():
    frame = long_frame(count=20, points=50)
    frame["label"] = np.where(frame.time < 1, "early", "late")
    frame["time"] += np.where(frame.time >= 2, 100, 0)
    with pytest.raises(InputError, match="`window`"):
        read(saved(frame))
    draft, samples = read("long.csv", window=16, hop=8)
    assert draft.ids[:5] == ["north0@0.0", "north0@0.4", "north0@0.8", "north0@1.2", "north1@0.0"]
    assert draft.labels[:4] == ["early", "early", "late", "late"]
    np.testing.assert_allclose(samples[2], frame[CHANNELS][16:32].T, atol=1e-6)
    splits = pd.Series(draft.splits).groupby([name.partition("@")[0] for name in draft.ids])
    assert splits.nunique().max() == 1
    assert splits.first().nunique() == 3


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda frame: frame.melt(["recording", "site", "label", "time"], var_name="sensor"), "'sensor'"),
        (lambda frame: frame.assign(left=frame.left.astype(str).where(frame.index != 7, "oops")), "'oops'"),
        (lambda frame: frame.assign(recording=frame.recording.where(frame.time == 0)), "row 3 names no recording"),
        (lambda frame: frame.assign(time=frame.time * np.where(frame.site == "west", 20, 1)), "one unit"),
        (lambda frame: frame.assign(recording="same"), "same recording"),
    ],
)
def test_a_faulty_long_table_is_refused(change, named):
    with pytest.raises(InputError, match=named):
        read(saved(change(FRAME)), dataset="series")


def test_faulty_files_are_refused_or_skipped():
    np.savez("objects.npz", **ARRAYS | {"label": ARRAYS["label"].astype(object)})
    with pytest.raises(InputError, match=r"`label`.*astype"):
        read("objects.npz")
    Path(write_folders(FRAME), "north", "fast", "north1.csv").write_text("time,left,right\n0,1\n")
    with pytest.raises(InputError, match=r"north1\.csv.*skip_unreadable"):
        read("recordings")
    assert len(read("recordings", skip_unreadable=True)[1]) == 23


def test_a_manifest_of_a_films_frames_holds_images():
    frames = FRAME.assign(path=[f"frame{row}.png" for row in FRAME.index])
    assert not SeriesSource(saved(frames), settings=build_settings({})).recognises()
