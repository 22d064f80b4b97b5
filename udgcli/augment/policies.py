"""The named policies, and how one turns a batch into views."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from udgcli.augment import edges, pixels
from udgcli.augment.cells import drift_rows, swap_cells
from udgcli.augment.draws import Draws, change_where, constant, library_of, send
from udgcli.augment.geometry import Geometry, draw_maps, warp
from udgcli.augment.randaugment import LARGEST_TURN, RandAugment
from udgcli.augment.randaugment_domclp import DomclpRandAugment
from udgcli.common.errors import InputError

Range = tuple[float, float]
ANY: Range = (0, 1)
LOCAL_AREA: Range = (0.08, 0.35)


class Policy(Protocol):
    """Turns a batch into `draws.views` views of it, one after the other."""

    def __call__(self, samples: Any, draws: Draws, one_style: bool = False, /) -> Any: ...

    @property
    def operations(self) -> list[str]: ...

    @property
    def max_rotation(self) -> float: ...


@dataclass(frozen=True)
class Step:
    """An operation, the share of views that get it, and the range of each of its parameters."""

    name: str
    operation: Callable[..., Tensor]
    probability: float
    ranges: tuple[Range, ...] = ()
    neutral: tuple[float, ...] | None = None
    """Parameters that change nothing. Where most views take the step, giving these to the rest saves two copies."""

    def __call__(self, samples: Tensor, draws: Draws) -> Tensor:
        # Drawn even when no row takes the step, so that leaving one out disturbs no other.
        values = draws.unit(1 + len(self.ranges))
        is_taken = values[:, 0] < self.probability
        is_unused = not self.probability or (library_of(values) is np and not is_taken.any())
        if is_unused or (self.name in ("colour", "grey") and samples.shape[1] == 1):
            return samples
        low, high = constant(self.ranges, values).reshape(len(self.ranges), 2).T
        parameters = low + (high - low) * values[:, 1:]
        if self.neutral:
            parameters = library_of(values).where(is_taken[:, None], parameters, constant(self.neutral, values))
        if self.neutral or self.probability == 1:
            return self.operation(samples, *parameters.T)
        return change_where(is_taken, self.operation, samples, *parameters.T)


def _apply(steps: tuple[Step, ...], views: Tensor, draws: Draws, style: Draws) -> Tensor:
    for step in steps:
        views = step(views, draws if step.name in ("noise", "erase") else style)
    return views


@dataclass(frozen=True)
class ImagePolicy:
    geometry: Geometry = field(default_factory=Geometry)
    steps: tuple[Step, ...] = ()
    randaugment: RandAugment | None = None

    def __call__(self, images: Tensor, draws: Draws, one_style: bool = False) -> Tensor:
        """Views (views * b, c, h, w) of images in [0, 1]. `one_style` gives a whole view the same colour changes."""
        style = draws.for_whole_views() if one_style else draws
        maps = draw_maps(self.geometry, draws)
        if self.randaugment:
            extra_maps, recolour = self.randaugment.draw(style)
            maps = maps @ extra_maps
        views = _apply(self.steps, warp(images, maps, self.geometry.shrink), draws, style)
        return (recolour(views) if self.randaugment else views).clamp_(0, 1)

    @property
    def operations(self) -> list[str]:
        shape = self.geometry
        is_used = {
            "crop": shape.area != (1, 1),
            "rotate": shape.rotation,
            "shear": shape.shear,
            "shift": shape.shift,
            "flip": shape.flip,
        }
        names = [name for name, used in is_used.items() if used] + [
            step.name for step in self.steps if step.probability
        ]
        if self.randaugment:
            names += self.randaugment.operations
        return list(dict.fromkeys(names))

    @property
    def max_rotation(self) -> float:
        extra = self.randaugment
        turns = extra.rounds * extra.level * LARGEST_TURN if extra and "rotate" not in extra.excluded else 0
        return self.geometry.rotation + turns

    def adjusted(self, excluded: Collection[str], flip: bool, rotation: float | None, rounds: int = 5) -> "ImagePolicy":
        shape = replace(self.geometry, flip=flip, rotation=self.geometry.rotation if rotation is None else rotation)
        neutral: dict[str, dict] = {
            "crop": {"area": (1, 1), "aspect": 1},
            "rotate": {"rotation": 0},
            "shear": {"shear": 0},
            "shift": {"shift": 0},
            "flip": {"flip": False},
        }
        for name in excluded:
            shape = replace(shape, **neutral.get(name, {}))
        # An explicit range replaces RandAugment's own turns.
        skipped = [*excluded, *([] if rotation is None else ["rotate"])]
        extra = self.randaugment and replace(self.randaugment, excluded=skipped)
        if extra and rounds != RandAugment.rounds:
            extra = replace(extra, rounds=rounds)
        return replace(self, geometry=shape, steps=_without(self.steps, excluded), randaugment=extra)

    def local(self) -> "ImagePolicy":
        """The same for small crops at half the size."""
        return replace(self, geometry=replace(self.geometry, area=LOCAL_AREA, roam=True, shrink=2))


# Made here, since torch 2.9 cannot compile a call that makes a Step or a policy.
_FLIP = Step("flip", lambda images: images.flip(3), 0.5)
_NO_FLIP = replace(_FLIP, probability=0)


@dataclass(frozen=True)
class DomclpPolicy(ImagePolicy):
    """In the order of DomCLP's code, where the last step and the flip come after RandAugment."""

    def __call__(self, images: Tensor, draws: Draws, one_style: bool = False) -> Tensor:
        style = draws.for_whole_views() if one_style else draws
        maps = draw_maps(replace(self.geometry, flip=False), draws)
        views = _apply(self.steps[:-1], warp(images, maps, self.geometry.shrink), draws, style).clamp_(0, 1)
        assert self.randaugment is not None
        views = self.steps[-1](self.randaugment.draw(style)[1](views), style)
        return (_FLIP if self.geometry.flip else _NO_FLIP)(views, draws).clamp_(0, 1)


@dataclass(frozen=True)
class TablePolicy:
    swap: float = 0
    steps: tuple[Step, ...] = ()
    column_of: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    drift: float = 0
    neighbours: int = 0
    """Each view but the first starts from one of this many nearest rows of the sample's own domain."""
    dropout: float = 0
    max_rotation = 0.0

    def __call__(self, rows: Tensor, draws: Draws, one_style: bool = False) -> Tensor:
        if self.neighbours and draws.neighbour:
            views = draws.neighbour(draws.unit())
        else:
            views = swap_cells(rows, draws, self.swap, self.column_of)
        if self.dropout:
            views = views * send((draws.unit(rows.shape[1]) >= self.dropout) / np.float32(1 - self.dropout), rows)
        if self.drift:
            views = drift_rows(views, rows, draws, self.drift)
        for step in self.steps:
            views = step(views, draws)
        return views

    @property
    def operations(self) -> list[str]:
        amounts = {name: getattr(self, name) for name in ("neighbours", "swap", "drift", "dropout")}
        amounts |= {step.name: step.probability for step in self.steps}
        return [name for name, amount in amounts.items() if amount]

    def adjusted(self, excluded: Collection[str], column_of: np.ndarray) -> "TablePolicy":
        left_out: dict[str, Any] = {name: 0 for name in ("neighbours", "swap", "drift", "dropout") if name in excluded}
        return replace(self, steps=_without(self.steps, excluded), column_of=column_of, **left_out)


@dataclass(frozen=True)
class OwnViews:
    """The user's function from a batch to one view of it. It may take the step's `Draws` as a second argument."""

    name: str
    function: Callable[..., Tensor]
    max_rotation = 0.0

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"{self.name} is not a policy. Make it a function from a batch to one view of it.")

    def __call__(self, samples: Tensor, draws: Draws, one_style: bool = False) -> Tensor:
        parameters = signature(getattr(self.function, "forward", self.function)).parameters.values()
        required = [each for each in parameters if each.default is each.empty and each.kind != each.VAR_KEYWORD]
        more = [replace(draws, views=1)] if len(required) > 1 else []
        views = [self.function(samples.clone(), *more) for _ in range(draws.views)]
        if getattr(views[0], "shape", None) != samples.shape:
            raise InputError(f"{self.name} must return a tensor of its input's shape, {tuple(samples.shape)}.")
        return torch.cat(views)

    @property
    def operations(self) -> list[str]:
        return [self.name]


def _without(steps: tuple[Step, ...], excluded: Collection[str]) -> tuple[Step, ...]:
    return tuple(replace(step, probability=0) if step.name in excluded else step for step in steps)


def _appearance(negative: float) -> tuple[Step, ...]:
    """The general changes of appearance; `negative` is the share of views inverted, and the share solarized."""
    return (
        Step("solarize", pixels.solarize, negative, ((0.4, 0.9),)),
        Step("invert", pixels.invert, negative),
        Step("colour", pixels.colour, 0.8, ((0.4, 1.6), (-0.2, 0.2)), neutral=(1, 0)),
        Step("grey", pixels.grey, 0.2),
        Step("contrast", pixels.contrast, 1, ((0.5, 1.5),)),
        Step("brightness", pixels.brightness, 1, ((0.6, 1.4),)),
        Step("light", pixels.light, 0.3, ((-0.3, 0.3),) * pixels.LIGHT_KNOTS**2),
        Step("blur", pixels.blur, 0.15, ((0.01, 0.035),)),
        Step("noise", pixels.noise, 0.3, ((0, 0.15), ANY)),
        Step("erase", pixels.erase, 0.15, ((0.1, 0.3), (0.1, 0.3), ANY, ANY, ANY)),
    )


_PHOTO = (Step("edges", edges.sketch, 0.3), *_appearance(0.1))
_JITTER = (
    Step("brightness", pixels.brightness, 0.8, ((0.6, 1.4),)),
    Step("contrast", pixels.contrast, 0.8, ((0.6, 1.4),)),
    Step("colour", pixels.colour, 0.8, ((0.6, 1.4), (-0.1, 0.1))),
    Step("grey", pixels.grey, 0.2),
)
IMAGE_POLICIES = {
    "general": ImagePolicy(Geometry((0.6, 1.4), 4 / 3, rotation=15, shear=0.2, shift=0.15), _appearance(0.2)),
    "photo": ImagePolicy(Geometry((0.3, 1.1), 4 / 3, rotation=15, shear=0.1, shift=0.05, roam=True), _PHOTO),
    "photo-mild": ImagePolicy(Geometry((0.6, 1.1), 4 / 3, rotation=10, shear=0.1, shift=0.05, roam=True), _PHOTO),
    "weak": ImagePolicy(
        Geometry(rotation=10, shift=0.1),
        (Step("blur", pixels.blur, 0.3, ((0.005, 0.025),)), Step("noise", pixels.noise, 1, ((0, 0.05), ANY))),
    ),
    "randaugment": ImagePolicy(Geometry((0.2, 1), 4 / 3, roam=True), _JITTER, RandAugment()),
    "randaugment-domclp": DomclpPolicy(Geometry((0.2, 1), 4 / 3, roam=True), _JITTER, DomclpRandAugment()),
    "mild": ImagePolicy(Geometry((0.7, 1.1), 1.2, rotation=10, shift=0.05, roam=True), _JITTER[:2]),
    "none": ImagePolicy(),
}
TABLE_POLICIES = {
    "table": TablePolicy(swap=0.3),
    "table-drift": TablePolicy(swap=0.3, drift=0.9),
    "table-noise": TablePolicy(steps=(Step("noise", pixels.noise, 1, ((0.1, 0.5), ANY)),)),
    "neighbours": TablePolicy(neighbours=10, dropout=0.3),
    "none": TablePolicy(),
}
