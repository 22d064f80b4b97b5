import numpy as np
import pytest
import torch

from tests.series.recordings import as_arrays, long_frame
from udgcli.augment.draws import Draws
from udgcli.datasets.store import Store, StoreMeta
from udgcli.kinds.series.constants import QUANTILES, RESOLUTION
from udgcli.kinds.series.minirocket import KERNELS, MiniRocket
from udgcli.kinds.series.spectral import Spectral, quantiles
from udgcli.kinds.series.views import SERIES_POLICIES
from udgcli.settings import Settings

SAMPLES = as_arrays(long_frame())["x"]


def fitted(kind, samples=SAMPLES):
    meta = StoreMeta(kind="series", shape=samples.shape[1:], dataset="series", domains=[], slugs={}, classes=[])
    store = Store(None, meta)
    vars(store)["samples"] = samples
    return kind.fit(store, np.arange(len(samples)), Settings())


@pytest.fixture(scope="module", params=[Spectral, MiniRocket])
def features(request):
    return fitted(request.param)


def test_features_depend_neither_on_padding_nor_on_the_batch(features):
    samples = features.example(4)
    longer = np.pad(samples, ((0, 0), (0, 0), (0, 77)), constant_values=np.nan)
    np.testing.assert_allclose(features(longer), features(samples), atol=1e-3)
    np.testing.assert_allclose(features(samples[1:2, :, :40])[0], features(samples)[1], atol=1e-3)


def test_the_twin_in_torch_gives_the_same(features):
    samples = np.concatenate([features.example(4), SAMPLES[:4], np.full_like(SAMPLES[:1], np.nan)])
    np.testing.assert_allclose(features.module()(torch.from_numpy(samples)), features(samples), atol=1e-3)


def test_minirocket_follows_the_papers_formula():
    rocket = fitted(MiniRocket)
    signals = rocket.scaled(SAMPLES[:1])
    values, expected = np.round(signals[0] * RESOLUTION).astype(float), []
    for dilation in rocket.dilations:
        for thresholds in dilation.thresholds:
            for kernel, channels, is_unpadded, threshold in zip(
                KERNELS, dilation.channels, dilation.is_unpadded, thresholds, strict=True
            ):
                spread = np.zeros(8 * dilation.spacing + 1)
                spread[:: dilation.spacing] = kernel
                outputs = np.correlate(values[channels].sum(0), spread, "valid" if is_unpadded else "same")
                expected.append((outputs > threshold).mean())
    assert len({tuple(kernel) for kernel in KERNELS}) == 84
    assert len(expected) == 2016
    np.testing.assert_allclose(rocket.measure(signals)[0], expected, atol=1e-6)


def test_quantiles_pass_over_missing_values():
    samples = SAMPLES[:3].copy()
    samples[0, 0, 5:30] = np.nan
    np.testing.assert_allclose(quantiles(samples), np.moveaxis(np.nanquantile(samples, QUANTILES, 2), 0, 2), atol=1e-5)


def test_one_wild_recording_leaves_no_mark_on_the_scaling():
    samples = np.concatenate([SAMPLES, 1000 * SAMPLES[:1]])
    assert fitted(Spectral, samples).spreads == fitted(Spectral).spreads


def test_a_crop_is_half_to_all_of_the_recording():
    ramps = torch.arange(41.0).repeat(100, 2, 1)
    policy = SERIES_POLICIES["series"].adjusted(["gain", "offset", "noise", "drop_channels"])
    views = policy(ramps, Draws(np.random.default_rng(0), 2, 100, slice(None)))
    slopes = views.diff()
    assert torch.allclose(slopes, slopes[:, :1, :1], atol=1e-4)
    assert 0.5 <= slopes.min() < 0.52
    assert 0.98 < slopes.max() <= 1
