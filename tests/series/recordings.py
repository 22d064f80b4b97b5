"""Small recordings whose class is the frequency of a wave."""

from pathlib import Path

import numpy as np
import pandas as pd

from udgcli.kinds.detect import detect_source
from udgcli.settings.loading import build_settings

FREQUENCIES = {"slow": 1.0, "fast": 3.0}
CHANNELS = ["left", "right"]


def wave(label, times, phase):
    """(2, points)"""
    angles = 2 * np.pi * FREQUENCIES[label] * times + phase
    return np.stack([np.sin(angles), 5 + 2 * np.cos(angles)])


def long_frame(sites=("north", "south", "west"), count=8, points=60, rates=None, seed=0):
    """`count` recordings at each site, of `points` at 20 Hz or as many seconds at the site's rate."""
    random, parts = np.random.default_rng(seed), []
    for site in sites:
        rate = (rates or {}).get(site, 20)
        for number in range(count):
            label, times = list(FREQUENCIES)[number % 2], np.arange(points * rate // 20) / rate
            values = wave(label, times, random.uniform(0, 6)) + random.normal(0, 0.02, (2, len(times)))
            own = {"recording": f"{site}{number}", "site": site, "label": label, "time": times}
            parts.append(pd.DataFrame(own | dict(zip(CHANNELS, values.round(4), strict=True))))
    return pd.concat(parts, ignore_index=True)


def as_arrays(frame):
    groups = [part for _, part in frame.groupby("recording", sort=False)]
    x = np.stack([part[CHANNELS].to_numpy().T for part in groups]).astype(np.float32)
    return {"x": x} | {name: np.array([part[name].iloc[0] for part in groups]) for name in ("label", "site")}


def saved(frame, path="long.csv", **options):
    frame.to_csv(path, index=False, **options)
    return path


def write_folders(frame, folder="recordings", columns=("time", *CHANNELS), **options):
    for (site, label, name), part in frame.groupby(["site", "label", "recording"]):
        (Path(folder) / site / label).mkdir(parents=True, exist_ok=True)
        part[list(columns)].to_csv(Path(folder) / site / label / f"{name}.csv", index=False, **options)
    return folder


def read(source, **given):
    """What a store would record of the source, and its samples."""
    survey = detect_source(source, given)
    assert survey.overrides["dataset"] == "series"
    survey.source.settings = build_settings(given | survey.overrides)
    return survey.source.draft(None)
