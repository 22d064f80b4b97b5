"""A kind of data that udg does not know: pairs of short signals, shaped (2, 8), in a file of JSON lines."""

import json
from pathlib import Path

import numpy as np
from torch import nn

from udgcli.augment.policies import TablePolicy
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.store import Schema
from udgcli.kinds.base import Kind
from udgcli.kinds.features import Features
from udgcli.kinds.inputs import Inputs
from udgcli.kinds.source import Listing, Source
from udgcli.networks.small import mlp

SHAPE = [2, 8]


class Toy(Kind):
    name, noun = "toy", "signals"
    source_path, inputs_path = "tests.kinds.toy:ToySource", "tests.kinds.toy:ToyInputs"
    features_paths = {"levels": "tests.kinds.toy:Levels"}
    views = {"toy-swap": "Some moments come from another sample"}

    def describe(self, shape):
        return f"{shape[0]} signals each"

    def candidates(self, request):
        return [
            request.candidate("levels", reads="levels", probes=["linear"]),
            request.candidate("simclr", "simclr", probes=["linear"], features="backbone", steps=2),
        ]


class ToySource(Source):
    def recognises(self):
        return bool(self.origin.path) and self.origin.path.suffix == ".toy"

    def find(self):
        self.lines = [json.loads(line) for line in self.origin.path.read_text().splitlines()]
        ids, labels, sites = ([line[key] for line in self.lines] for key in ("name", "label", "site"))
        return Listing(ids, catalogue=Catalogue.of(ids, labels, sites))

    def settle(self):
        return Schema(kind="toy", shape=SHAPE)

    def decode(self, rows, skip_unreadable):
        yield rows, np.array([self.lines[row]["signals"] for row in rows], np.float32)


class Levels(Features):
    centre: float

    @classmethod
    def fit(cls, store, rows, settings):
        return cls(centre=store.samples[rows].mean())

    def __call__(self, samples):
        return samples.mean(2) - np.float32(self.centre)


class ToyInputs(Inputs):
    noun, policies = "signals", {"toy-swap": TablePolicy(swap=0.3)}

    @classmethod
    def choices(cls, settings, shape):
        return {"backbone": "mlp", "augment": "toy-swap", "flip": False}

    @classmethod
    def fit(cls, store, rows, network):
        return cls()

    @property
    def shape(self):
        return [16]

    def layer(self, for_views=False):
        return nn.Flatten()

    def backbone(self, name, pretrained, published, **options):
        return mlp(16)

    def adjust(self, policy, views):
        return policy.adjusted(views.augment_exclude, np.arange(16))


def write_toy(path, sites, level=0):
    """The first signal lies higher in the class `up`."""
    random, lines = np.random.default_rng(list(path.encode())), []
    for site in sites:
        for row in range(40):
            signals = random.normal(level, 1, SHAPE) + np.array([[2 * (row % 2)], [0]])
            label = ("down", "up")[row % 2]
            lines.append(
                json.dumps({"name": f"{site}{row}", "site": site, "label": label, "signals": signals.tolist()})
            )
    Path(path).write_text("\n".join(lines))
    return path
