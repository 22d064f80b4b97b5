"""Figures that show the images themselves."""

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from torch.nn.functional import interpolate, normalize

from udgcli.augment.draws import Draws
from udgcli.common.errors import some
from udgcli.datasets.store import Store
from udgcli.encoders.encoder import Encoder
from udgcli.evaluation.probes import CosineProbe, LinearProbe, Probe
from udgcli.evaluation.subsets import subsample
from udgcli.networks.modes import seeded_weights
from udgcli.report.figures.style import label, panels, picture
from udgcli.report.pages.grid.figures.sampling import shown_domains
from udgcli.report.pages.grid.study import REMEDY, RunResult, Study
from udgcli.report.toolkit.blocks import Picture
from udgcli.settings.resolved import Views

SAMPLES_IN_A_ROW, GRAD_CAM_COLUMNS, MOST_POLICIES = 6, 12, 5


def samples_and_views(study: Study, runs: list[RunResult]) -> Picture:
    store = study.store
    domains = shown_domains(store, runs[0].trained.held_out)
    chosen = [subsample(np.flatnonzero(store.index.domain == code), SAMPLES_IN_A_ROW, "samples") for code in domains]
    grids = {"Samples": [_stored(store, rows) / 255 for rows in chosen]}
    caption, policies = "One row for each domain.", dict[str, list[RunResult]]()
    for run in runs:
        if run.trained.operations and not run.is_frozen:
            policies.setdefault(f"{_views(run)} {run.encoder.inputs.shape}", []).append(run)
    for members in list(policies.values())[:MOST_POLICIES]:
        run, names = members[0], some(each.method for each in members)
        inputs = run.encoder.inputs
        title = "Views of the first sample" if len(policies) == 1 else f"Views for {label(names, 30)}"
        draws = Draws(np.random.default_rng(0), SAMPLES_IN_A_ROW, 1, slice(None))
        # The user's own views may fail in any way, or be gone, and the scores stand without their picture.
        try:
            policy = inputs.policy(_views(run))
            with torch.no_grad(), seeded_weights(0, "views"):
                views = [policy(inputs.layer()(_stored(store, rows[:1])), draws).float() for rows in chosen]
        except Exception as error:
            caption += f" The views of {names} could not be drawn ({type(error).__name__}: {error})."
        else:
            grids[title if inputs.shape == store.meta.shape else f"{title} ({inputs.shape[-1]} pixels)"] = views
            caption += f" Training {names} learns to ignore what differs between views ({some(policy.operations, 30)})."
    if len(grids) > 1:
        caption += " A view is a randomly augmented copy of a sample."
    figure, all_axes = panels(len(grids), 3.7, 0.6 * len(domains) + 0.35, 2, margin=1.5)
    for axes, (title, rows) in zip(all_axes, grids.items(), strict=True):
        _mosaic(axes, [_colour(row) for row in rows], list(domains.values()) if title == "Samples" else [], [])
        axes.set_title(title)
    all_axes[0].set_ylabel("Domain")
    return picture(figure, "samples", "Samples and augmented views" if len(grids) > 1 else "Samples", caption)


def _views(run: RunResult) -> Views:
    # As it was asked for, since the recorded `max_rotation` already includes RandAugment's own rotations.
    angle = run.trained.inputs.settings["max_rotation"]
    values = run.trained.settings.model_dump() | {"max_rotation": None if angle == "auto" else angle}
    return Views(**{key: values[key] for key in Views.model_fields if key in values})


def grad_cam_figure(study: Study, runs: list[RunResult], which: str) -> Picture | None:
    store, probes = (
        study.store,
        {run.key: Probe.load(run.probe, REMEDY) for run in runs if run.probe and not run.is_frozen},
    )
    if not (linear := [(run, probe) for run in runs if isinstance(probe := probes.get(run.key), LinearProbe)]):
        return None
    classes, domains = linear[0][0].probed.probe_classes, shown_domains(store, runs[0].trained.held_out)
    # A probe of numbers has one output, and every labelled sample has the label 0.
    outputs = {store.meta.classes.index(name): place for place, name in enumerate(classes)} or {0: 0}
    is_known, share = np.isin(store.index.label, list(outputs)), min(GRAD_CAM_COLUMNS // len(domains), 4)
    rows = np.concatenate(
        [subsample(np.flatnonzero(is_known & (store.index.domain == code)), share, f"cam {code}") for code in domains]
    )
    if len(rows) == 0:
        return None
    names = [store.meta.classes[truth] if classes else f"{truth:.4g}" for truth in study.task.truth(store.index)[rows]]
    stored, wanted = _stored(store, rows), torch.tensor([outputs[code] for code in store.index.label[rows]])
    images = stored / 255
    grid, grey = {"input": _colour(images)}, _colour(images.mean(1, keepdim=True))
    for run, probe in linear:
        encoder = Encoder.load(run.encoder, run.weights, REMEDY)
        if (heat := grad_cam(encoder, probe, run.layer, encoder.inputs(stored), wanted)) is not None:
            heat = interpolate(torch.from_numpy(heat)[:, None], stored.shape[2:], mode="bilinear")[:, 0].numpy()
            grid[run.method] = 0.4 * grey + 0.6 * colormaps["inferno"](heat)[..., :3]
    if len(grid) == 1:
        return None
    figure, (axes,) = panels(1, 0.72 * len(rows), 0.72 * len(grid) + 0.65, margin=1.2)
    columns = [
        f"{label(name, 12)}\n{label(store.meta.domains[code], 12)}"
        for name, code in zip(names, store.index.domain[rows], strict=True)
    ]
    _mosaic(axes, list(grid.values()), list(grid), columns)
    axes.set(xlabel="True label and domain", ylabel="Method")
    raised = "the probe's score for the true class" if classes else "the predicted value"
    return picture(
        figure, "grad-cam", "Grad-CAM", f"{which}: bright regions raise {raised}. They should lie on the object."
    )


def grad_cam(
    encoder: Encoder, probe: LinearProbe, layer: str, images: torch.Tensor, classes: torch.Tensor
) -> np.ndarray | None:
    """Selvaraju et al. (2017): maps (n, height, width) that peak at 1. None without a spatial map."""
    if not any(True for _ in encoder.backbone.parameters()):
        return None
    with torch.no_grad():
        maps = encoder.backbone.feature_map(images)
    if maps.ndim != 4 or maps.shape[2] * maps.shape[3] == 1:
        return None
    features = encoder.layers(encoder.backbone.pool(maps.requires_grad_()))[layer]
    if isinstance(probe, CosineProbe):
        features = normalize(features - torch.tensor(probe.centre))
    # Any other centre, and the bias, add a constant, which has no gradient.
    (slopes,) = torch.autograd.grad((features * torch.tensor(probe.weight)[classes]).sum(), maps)
    # Grad-CAM averages the slopes over space. After average pooling they are the same everywhere, and after a
    # flattening, as in the strided CNNs, their average would cancel what matters.
    heat = (slopes * maps.detach()).sum(1, keepdim=True).relu()
    heat = interpolate(heat, images.shape[2:], mode="bilinear")[:, 0]
    return (heat / heat.amax((1, 2), keepdim=True).clamp_min(1e-12)).numpy()


def _stored(store: Store, rows: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.array(store.samples[rows]))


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
