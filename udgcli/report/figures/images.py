"""Figures that show the images themselves."""

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from torch.nn.functional import interpolate

from udgcli.augment.draws import Draws
from udgcli.datasets.store import Store
from udgcli.evaluation.classifier import LinearProbe
from udgcli.evaluation.subsets import thin
from udgcli.networks.encoder import Encoder, EncoderSpec
from udgcli.networks.inputs import ImageInputs
from udgcli.report.blocks import Picture
from udgcli.report.figures.sampling import shown_domains
from udgcli.report.figures.style import label, panels, picture
from udgcli.report.study import RunResult, Study
from udgcli.settings.loading import build_settings
from udgcli.training.recipe import make_policy

SAMPLES_IN_A_ROW, GRAD_CAM_COLUMNS = 6, 12
REMEDY = "Run `udg run`."


def samples_and_views(study: Study, runs: list[RunResult]) -> Picture:
    store = study.store
    domains = shown_domains(store, runs[0].trained["held_out"])
    chosen = [thin(np.flatnonzero(store.index.domain == code), SAMPLES_IN_A_ROW, "samples") for code in domains]
    grids = {"Samples": [_load(store, rows) for rows in chosen]}
    caption = "One row for each domain."
    if trained := next((run.trained for run in runs if run.trained["operations"]), None):
        # Not the recorded `max_rotation`, which already includes RandAugment's own turns.
        chosen_by_run = {key: trained["settings"][key] for key in ("augment", "flip")}
        policy = make_policy(build_settings(study.settings.as_dict() | chosen_by_run), None)
        draws = Draws(np.random.default_rng(0), SAMPLES_IN_A_ROW, 1, slice(None))
        grids["Views of the first sample"] = [policy(images[:1], draws) for images in grids["Samples"]]
        caption += f" Training learns to ignore whatever differs between views ({', '.join(trained['operations'])})."
    figure, all_axes = panels(len(grids), 3.7, 0.6 * len(domains) + 0.35, margin=1.5)
    for axes, (title, rows) in zip(all_axes, grids.items(), strict=True):
        _mosaic(axes, [_colour(row) for row in rows], list(domains.values()) if title == "Samples" else [], [])
        axes.set_title(title)
    all_axes[0].set_ylabel("Domain")
    return picture(figure, "samples", "Samples and augmented views", caption)


def grad_cam_figure(study: Study, runs: list[RunResult], which: str) -> Picture | None:
    store = study.store
    if not (runs := [run for run in runs if run.probe is not None]):
        return None
    classes, domains = runs[0].probed["probe_classes"], shown_domains(store, runs[0].trained["held_out"])
    is_known = np.isin(store.index.label, [code for code, name in enumerate(store.meta.classes) if name in classes])
    share = min(GRAD_CAM_COLUMNS // len(domains), 4)
    rows = np.concatenate(
        [thin(np.flatnonzero(is_known & (store.index.domain == code)), share, f"cam {code}") for code in domains]
    )
    if len(rows) == 0:
        return None
    names = [store.meta.classes[code] for code in store.index.label[rows]]
    images, wanted = _load(store, rows), torch.tensor([classes.index(name) for name in names])
    grid, grey = {"input": _colour(images)}, _colour(images.mean(1, keepdim=True))
    for run in runs:
        assert run.probe is not None
        encoder = Encoder.load(EncoderSpec.model_validate(run.trained["encoder"]), run.weights, REMEDY)
        heat = grad_cam(encoder, LinearProbe.load(run.probe, REMEDY), study.headline["features"], images, wanted)
        if heat is not None:
            grid[run.method] = 0.4 * grey + 0.6 * colormaps["inferno"](heat)[..., :3]
    if len(grid) == 1:
        return None
    figure, (axes,) = panels(1, 0.72 * len(rows), 0.72 * len(grid) + 0.65, margin=1.2)
    columns = [
        f"{label(name, 12)}\n{label(store.meta.domains[code], 12)}"
        for name, code in zip(names, store.index.domain[rows], strict=True)
    ]
    _mosaic(axes, list(grid.values()), list(grid), columns)
    axes.set(xlabel="True class and domain", ylabel="Method")
    caption = f"{which}: bright regions raise the probe's score for the true class. They should lie on the object."
    return picture(figure, "grad-cam", "Grad-CAM", caption)


def grad_cam(
    encoder: Encoder, probe: LinearProbe, layer: str, images: torch.Tensor, classes: torch.Tensor
) -> np.ndarray | None:
    """Selvaraju et al. (2017): maps (n, height, width) that peak at 1. None for a backbone with no spatial map."""
    if not any(True for _ in encoder.backbone.parameters()):
        return None
    with torch.no_grad():
        maps = encoder.backbone.feature_map(images)
    if maps.ndim != 4 or maps.shape[2] * maps.shape[3] == 1:
        return None
    features = encoder.layers(encoder.backbone.pool(maps.requires_grad_()))[layer]
    # The probe's centre and bias add a constant, which has no gradient.
    (slopes,) = torch.autograd.grad((features * torch.tensor(probe.weight)[classes]).sum(), maps)
    # Grad-CAM averages the slopes over space. After average pooling they are the same everywhere, and after a
    # flattening, as in the strided CNNs, their average would cancel what matters.
    heat = (slopes * maps.detach()).sum(1, keepdim=True).relu()
    heat = interpolate(heat, images.shape[2:], mode="bilinear")[:, 0]
    return (heat / heat.amax((1, 2), keepdim=True).clamp_min(1e-12)).numpy()


def _load(store: Store, rows: np.ndarray) -> torch.Tensor:
    return ImageInputs()(torch.from_numpy(np.array(store.samples[rows])))


def _colour(images: torch.Tensor) -> np.ndarray:
    return images.expand(-1, 3, -1, -1).permute(0, 2, 3, 1).numpy()


def _mosaic(axes: Axes, rows: list[np.ndarray], row_names: list[str], column_names: list[str]) -> None:
    """One image of all the tiles, which is many times faster than a panel for each."""
    side = rows[0].shape[1]
    step = side + max(1, side // 20)
    sheet = np.ones((len(rows) * step, max(map(len, rows)) * step, 3), np.float32)
    for down, row in enumerate(rows):
        for across, tile in enumerate(row):
            sheet[down * step :, across * step :][:side, :side] = tile
    axes.imshow(sheet.clip(0, 1))
    axes.set_yticks(np.arange(len(row_names)) * step + side / 2, [label(name, 26) for name in row_names])
    axes.set_xticks(np.arange(len(column_names)) * step + side / 2, column_names, fontsize=7.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
