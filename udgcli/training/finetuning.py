"""The probe `finetune`: a copy of the whole encoder, trained on the labelled rows from its linear probe onwards."""

import math
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, smooth_l1_loss

from udgcli.augment.policies import Policy
from udgcli.common.errors import InputError
from udgcli.common.seeds import derive_seed
from udgcli.datasets.store import Store
from udgcli.encoders.encoder import Encoder
from udgcli.encoders.spec import EncoderSpec
from udgcli.evaluation.fitting import ProbeFitter
from udgcli.evaluation.linear import balance
from udgcli.evaluation.probes import LinearProbe, Probe
from udgcli.evaluation.subsets import subsample
from udgcli.methods.base import Augment, Batch, Context, Method, Terms
from udgcli.networks.modes import batch_norms, norm_momentum
from udgcli.training.discovery import DomainDiscovery
from udgcli.training.learner import context_of
from udgcli.training.loop import Diverged, train
from udgcli.training.spec import RunSpec
from udgcli.training.trainer import Trainer

MOST_EPOCHS, CHECKS = 100, 10
MOST_CHECKED_ROWS, NORM_ROWS, ROWS_IN_MEMORY = 2000, 1024, 1024


@dataclass(frozen=True)
class TunedProbe(LinearProbe):
    """A linear probe on its own encoder's `layer`. It is stored as a plain one, beside that encoder's weights."""

    encoder: Encoder = field(repr=False)
    layer: str
    samples: np.ndarray = field(repr=False)
    device: torch.device

    def outputs_at(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The run's frozen `features` are not read."""
        return self.outputs(_embed(self.encoder, self.layer, self.samples, rows, self.device, len(self.centre)))

    def as_linear(self) -> LinearProbe:
        return LinearProbe(self.centre, self.weight, self.bias)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.as_linear().arrays()


def _embed(
    encoder: Encoder, layer: str, samples: np.ndarray, rows: np.ndarray, device: torch.device, width: int
) -> np.ndarray:
    parts = (samples[rows[start : start + ROWS_IN_MEMORY]] for start in range(0, len(rows), ROWS_IN_MEMORY))
    found = [layers[layer] for part in parts for layers in encoder.embed(part, device)]
    return np.concatenate([np.empty((0, width), np.float32), *found])


class Supervised(Method):
    """One view of each row, through the encoder and the probe, against its label.

    The probe's weights act on standardised features and give standardised values, so that one rate suits any scale.
    """

    centre: Tensor
    scale: Tensor
    truth: Tensor
    sample_weight: Tensor
    raw: Tensor | None

    def __init__(
        self,
        context: Context,
        encoder: Encoder,
        probe: LinearProbe,
        fitter: ProbeFitter,
        samples: np.ndarray,
        rows: np.ndarray,
    ) -> None:
        super().__init__(context)
        self.encoder, self.layer, self.is_numeric = encoder, context.settings.features, len(probe.bias) == 1
        truth, scale = fitter.truth[rows], fitter.standard.scale
        self.offset, self.unit = (float(truth.mean()), float(truth.std()) or 1.0) if self.is_numeric else (0.0, 1.0)
        truth = (truth - self.offset) / self.unit if self.is_numeric else np.unique(truth, return_inverse=True)[1]
        sample_weight = np.ones(len(rows), np.float32)
        sample_weight = balance(truth, sample_weight) if fitter.is_balanced and not self.is_numeric else sample_weight
        self.weight = nn.Parameter(torch.tensor(probe.weight * scale / self.unit))
        self.bias = nn.Parameter(torch.tensor((probe.bias - self.offset) / self.unit, dtype=torch.float32))
        for name, values in {"centre": probe.centre, "scale": scale, "sample_weight": sample_weight}.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        self.register_buffer("truth", torch.tensor(truth, dtype=torch.float32 if self.is_numeric else torch.long))
        # A control's part of the `joined` layer comes from the whole sample, and not from a view.
        control = encoder.control if self.layer == "joined" else None
        raw = control(encoder.spec.inputs.batch(samples[rows])) if control else None
        self.register_buffer("raw", raw, persistent=False)

    def make_views(self, samples: Tensor, augment: Augment, random: np.random.Generator) -> Tensor:
        return augment(samples, 1)

    def forward(self, batch: Batch) -> Terms:
        features = self.encoder.of_inputs(batch.views, None if self.raw is None else self.raw[batch.rows])[self.layer]
        with torch.autocast(features.device.type, enabled=False):
            logits = (features.float() - self.centre) / self.scale @ self.weight.T + self.bias
        if self.is_numeric:
            return {"labels": smooth_l1_loss(logits[:, 0], self.truth[batch.rows])}
        losses = cross_entropy(logits, self.truth[batch.rows], reduction="none")
        return {"labels": (losses * self.sample_weight[batch.rows]).mean()}

    def probe_arrays(self) -> list[np.ndarray]:
        """A `LinearProbe`'s centre, weight and bias, on the features as they are."""
        parts = self.centre, self.weight * self.unit / self.scale, self.bias * self.unit + self.offset
        return [part.detach().cpu().numpy() for part in parts]


@dataclass
class _Student:
    run: RunSpec
    method: Method
    policy: Policy
    spec: EncoderSpec
    rows: np.ndarray
    domains: np.ndarray
    discovery: DomainDiscovery | None = None


class Finetuner:
    """Fine-tunes one run's encoder, which it never changes, on each labelled subset in turn."""

    def __init__(self, run: RunSpec, encoder: Encoder, store: Store, device: torch.device) -> None:
        """`run` holds the training settings of fine-tuning, and not of pretraining."""
        self.run, self.encoder, self.samples, self.device = run, encoder.to(device), store.samples, device
        self.layer, self.first = run.settings.features, encoder.trunk or encoder
        self._fitter: ProbeFitter | None = None

    def __call__(self, fitter: ProbeFitter, rows: np.ndarray, validation: np.ndarray) -> Probe:
        """The best state on the `validation` rows, the linear probe's included. With no such rows, the last."""
        fitter = self._start(fitter)
        encoder = deepcopy(self.encoder)
        linear, run = fitter.linear(rows, validation), self._sized(rows)
        assert isinstance(linear, LinearProbe)
        context = context_of(run, self.first.spec, (encoder.trunk or encoder).backbone, len(rows), domains=1)
        method = Supervised(context, encoder, linear, fitter, self.samples, rows)

        def probe() -> TunedProbe:
            centre, weight, bias = method.probe_arrays()
            return TunedProbe(centre, weight, bias, encoder, self.layer, self.samples, self.device)

        if not any(True for _ in encoder.parameters()):
            return probe()
        classes = np.unique(fitter.truth[rows])
        checked = validation if method.is_numeric else validation[np.isin(fitter.truth[validation], classes)]
        checked = subsample(checked, MOST_CHECKED_ROWS, "finetune")
        best: dict[str, Any] = {}

        def check() -> float:
            merit = _merit(probe().outputs_at(fitter.features, checked), fitter.truth[checked], classes, fitter)
            if not best or merit > best["merit"]:
                best.update(merit=merit, state=deepcopy(method.state_dict()))
            return merit[0]

        policy = self.first.spec.inputs.policy(run.training)
        student = _Student(run, method, policy, self.first.spec, rows, np.zeros(len(rows), np.int64))
        trainer = Trainer(student, self.samples, self.device)
        if len(checked):
            check()
        try:
            title = f"Fine-tuning {run.name} on {len(rows):,} labels"
            train(trainer, title, monitor=check if len(checked) else None, points=CHECKS)
        except Diverged:
            raise InputError(
                f"Fine-tuning gave NaN or infinite values. Lower `finetune_learning_rate` (it is "
                f"{run.training.learning_rate:g})."
            ) from None
        if best:
            method.load_state_dict(best["state"])
        method.eval().zero_grad()
        return probe()

    def _sized(self, rows: np.ndarray) -> RunSpec:
        size = max(2, min(self.run.training.batch_size, len(rows)))
        steps = min(self.run.training.steps, math.ceil(MOST_EPOCHS * len(rows) / size))
        training = self.run.training.model_copy(update={"batch_size": size, "steps": steps})
        return replace(self.run, training=training, seed=derive_seed(self.run.seed, "finetune"))

    def _start(self, fitter: ProbeFitter) -> ProbeFitter:
        """The fitter of the features that fine-tuning starts from.

        An untrained network's BatchNorm has seen no data, so its features in training would be nothing like those that
        the linear probe was fitted on. Its statistics are first taken from the sources' training rows.
        """
        if self._fitter is None:
            self._fitter, norms = fitter, batch_norms(self.encoder)
            if norms and all(norm.running_var is not None and (norm.running_var == 1).all() for norm in norms):
                self.encoder, rows = deepcopy(self.encoder).train(), subsample(fitter.sources.rows, NORM_ROWS, "norms")
                parts = math.ceil(len(rows) / max(self.run.training.batch_size, 4))
                with norm_momentum(self.encoder, None), torch.no_grad():
                    for part in range(parts):
                        self.encoder(self.first.spec.inputs.batch(self.samples[rows[part::parts]]).to(self.device))
                every_row, width = np.arange(len(self.samples)), fitter.features.shape[1]
                features = _embed(self.encoder.eval(), self.layer, self.samples, every_row, self.device, width)
                self._fitter = type(fitter)(features, fitter.sources, fitter.settings)
        return self._fitter


def _merit(outputs: np.ndarray, truth: np.ndarray, classes: np.ndarray, fitter: ProbeFitter) -> tuple[float, ...]:
    """Higher is better: minus the mean absolute error, or accuracy, with the log-likelihood to break its ties."""
    if outputs.ndim == 1:
        return (-float(np.abs(outputs - truth).mean()),)
    labels, ones = np.searchsorted(classes, truth), np.ones(len(truth), np.float32)
    weights = balance(labels, ones) if fitter.is_balanced else ones
    scores = outputs.argmax(1) == labels, outputs[np.arange(len(labels)), labels]
    return tuple(round(float(np.average(each, weights=weights)), 6) for each in scores)
