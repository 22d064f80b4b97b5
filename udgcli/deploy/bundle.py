"""A trained encoder with its preprocessing, class names and probe. It needs nothing else, and no network."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch
from pydantic import BaseModel, ValidationError

from udgcli.common.errors import InputError, unknown
from udgcli.common.files import read_record, replacing_files, write_json
from udgcli.datasets.store import Column
from udgcli.evaluation.classifier import PROBE_WEIGHTS, LinearProbe
from udgcli.networks.encoder import WEIGHTS, Encoder, EncoderSpec
from udgcli.training.devices import choose_device

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
MANIFEST, ONNX = "bundle.json", "model.onnx"
REMEDY = "A bundle is a folder that `udg export` wrote."


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: Literal["images", "table"]
    shape: list[int]
    columns: list[Column]
    reading: dict[str, Any]
    encoder: EncoderSpec
    features: str
    """The layer that the probe reads, and that `embed` gives by default."""
    classes: list[str] = []
    """In the order of the probe's outputs. Empty where there is no probe."""
    origin: dict[str, Any]


@dataclass
class Bundle:
    """`samples` is a path (an image, a folder, an archive or a table), a DataFrame, or a list of images or paths."""

    manifest: Manifest
    encoder: Encoder
    probe: LinearProbe | None
    device: torch.device | str = "cpu"

    @classmethod
    def load(cls, path: str | Path, device: str = "cpu") -> "Bundle":
        folder = Path(path)
        try:
            manifest = Manifest.model_validate(read_record(folder / MANIFEST, FORMAT_VERSION, REMEDY))
        except ValidationError:
            raise InputError(f"{folder / MANIFEST} is damaged. {REMEDY}") from None
        probe = LinearProbe.load(folder / PROBE_WEIGHTS, REMEDY) if manifest.classes else None
        chosen = choose_device(device)
        return cls(manifest, Encoder.load(manifest.encoder, folder / WEIGHTS, REMEDY).to(chosen), probe, chosen)

    def save(self, destination: Path, onnx: bool = False) -> None:
        with replacing_files(destination, (MANIFEST, WEIGHTS, PROBE_WEIGHTS, ONNX), MANIFEST) as folder:
            self.encoder.save(folder / WEIGHTS)
            if self.probe is not None:
                self.probe.save(folder / PROBE_WEIGHTS)
            if onnx:
                from udgcli.deploy.onnx_export import export_onnx

                export_onnx(self.encoder, self.probe, self.manifest.features, folder / ONNX)
            write_json(folder / MANIFEST, self.manifest.model_dump(mode="json"))

    @property
    def classes(self) -> list[str]:
        return self.manifest.classes

    def embed(self, samples: Any, layer: str | None = None, skip_unreadable: bool = False) -> np.ndarray:
        """One vector for each sample: the same that `udg extract` writes."""
        return np.concatenate([vectors for _, vectors in self.embed_chunks(samples, layer, skip_unreadable)])

    def embed_chunks(
        self, samples: Any, layer: str | None = None, skip_unreadable: bool = False
    ) -> Iterator[tuple[list[str], np.ndarray]]:
        """Ids and vectors, a few hundred at a time."""
        from udgcli.datasets.new_samples import read_new_samples

        manifest, spec = self.manifest, self.manifest.encoder
        layers = ["backbone", "projection", *(["domain"] if spec.domain_head or spec.domain_prefix else [])]
        if (layer := layer or manifest.features) not in layers:
            raise unknown("layer", layer, layers)
        for ids, stored in read_new_samples(
            samples, manifest.kind, manifest.shape, manifest.columns, manifest.reading, skip_unreadable
        ):
            if ids:
                yield ids, np.concatenate([chunk[layer] for chunk in self.encoder.embed(stored, self.device)])

    def predict(self, samples: Any, skip_unreadable: bool = False) -> "pd.DataFrame":
        """The columns `id`, `label` and `confidence`, which is the probe's probability for that label."""
        import pandas as pd

        return pd.DataFrame(list(self.predictions(samples, skip_unreadable)), columns=["id", "label", "confidence"])

    def predictions(self, samples: Any, skip_unreadable: bool = False) -> Iterator[tuple[str, str, float]]:
        if self.probe is None:
            raise InputError(
                "This bundle has no probe, so it can embed but not predict. "
                "Run `udg probe` on labelled data, with `probes` including linear, and export again."
            )
        for ids, vectors in self.embed_chunks(samples, None, skip_unreadable):
            scores = self.probe.log_probabilities(vectors)
            labels = [self.classes[position] for position in scores.argmax(1)]
            yield from zip(ids, labels, np.exp(scores.max(1)).tolist(), strict=True)
