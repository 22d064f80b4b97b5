"""A trained encoder with its preprocessing, class names and probe. It needs nothing else, and no network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file, write_json
from udgcli.common.records import check_hashes, folder_hashes, sealed
from udgcli.deploy.correction import CORRECTION, CorrectedProbe
from udgcli.deploy.folder import ONNX, SUMMARY, replacing_bundle
from udgcli.deploy.manifest import (
    EXPORT_AGAIN,
    FORMAT_VERSION,
    MANIFEST,
    REMEDY,
    Calibrated,
    Manifest,
    Origin,
    read_manifest,
)
from udgcli.deploy.samples import NewSamples
from udgcli.deploy.streams import prediction_chunks, vector_chunks
from udgcli.deploy.summary import SiteSummary
from udgcli.encoders.encoder import WEIGHTS, Encoder
from udgcli.evaluation.calibration import Calibration
from udgcli.evaluation.probes import PROBE_WEIGHTS, LinearProbe, Probe
from udgcli.evaluation.tasks import TASKS, Task
from udgcli.training.devices import choose_device

if TYPE_CHECKING:
    import pandas as pd

    from udgcli.deploy.check import Check
    from udgcli.deploy.scoring import Scores


@dataclass
class Bundle:
    """`samples` is a path (an image, a folder, an archive or a table), a DataFrame, or a list of images or paths."""

    manifest: Manifest
    encoder: Encoder
    probe: Probe | None
    device: torch.device | str = "cpu"
    path: Path | None = None
    """The folder that it was loaded from or saved in."""
    summary: SiteSummary | None = None

    def __post_init__(self) -> None:
        self.encoder.is_joined = self.manifest.features == "joined"

    @classmethod
    def load(cls, path: str | Path, device: str = "cpu") -> "Bundle":
        """Open a bundle's folder, after checking that its files are those that were written."""
        folder = Path(path)
        manifest = read_manifest(folder)
        check_hashes(folder, manifest.hashes, REMEDY)
        chosen = choose_device(device)
        encoder = Encoder.load(manifest.encoder, folder / WEIGHTS, REMEDY).to(chosen)
        probe = None
        if manifest.classes or PROBE_WEIGHTS in manifest.hashes:
            probe = Probe.load(folder / PROBE_WEIGHTS, REMEDY)
            probe = CorrectedProbe.beside(probe, folder, REMEDY) if CORRECTION in manifest.hashes else probe
        summary = SiteSummary.load(folder / SUMMARY) if SUMMARY in manifest.hashes else None
        bundle = cls(manifest, encoder, probe, chosen, folder, summary)
        if not manifest.hashes and isinstance(probe, LinearProbe):
            _check_unhashed(bundle, probe)
        return bundle

    def save(self, destination: str | Path, onnx: bool = False, extras: Mapping[str, str] | None = None) -> None:
        """`extras` are text files by name, such as the card. An earlier bundle there is replaced, card and all."""
        manifest, extras = self.manifest, extras or {}
        with replacing_bundle(Path(destination), extras) as folder:
            self.encoder.save(folder / WEIGHTS)
            if self.probe is not None:
                self.probe.save(folder / PROBE_WEIGHTS)
            if self.summary is not None:
                self.summary.save(folder / SUMMARY)
            manifest.format_version, manifest.hashes = FORMAT_VERSION, folder_hashes(folder)
            for name, text in extras.items():
                (folder / name).write_text(text, encoding="utf-8")
            manifest.extras = {name: hash_file(folder / name) for name in extras}
            if onnx:
                from udgcli.deploy.onnx_export import check_exportable, export_onnx

                check_exportable()
                export_onnx(self.encoder, self.probe, manifest.features, folder / ONNX, self.margin)
            write_json(folder / MANIFEST, sealed(manifest.model_dump(mode="json")))
        self.path = Path(destination)

    def calibrate(self, calibration: Calibration, origin: Origin) -> None:
        """Apply a temperature or a margin, and record which rows it was found on."""
        self.probe = self.require_probe().with_temperature(calibration.temperature)
        self.manifest.calibration = Calibrated(origin=origin, **vars(calibration))

    @property
    def classes(self) -> list[str]:
        """In the order of the probe's outputs."""
        return self.manifest.classes

    @property
    def task(self) -> Task:
        """Classification or regression."""
        return TASKS[self.manifest.task]

    @property
    def margin(self) -> float | None:
        """How far a value's 90% interval reaches on each side."""
        return self.manifest.calibration.margin if self.manifest.calibration else None

    def embed(self, samples: Any, layer: str | None = None, skip_unreadable: bool = False) -> np.ndarray:
        """One vector for each sample: the same that `udg extract` writes."""
        return np.concatenate([vectors for _, vectors in self.embed_chunks(samples, layer, skip_unreadable)])

    def embed_chunks(
        self, samples: Any, layer: str | None = None, skip_unreadable: bool = False
    ) -> Iterator[tuple[list[str], np.ndarray]]:
        """Ids and vectors, a few hundred at a time."""
        for columns, vectors in vector_chunks(self, self.open(samples, skip_unreadable), layer):
            yield columns["id"].tolist(), vectors

    def predict(
        self,
        samples: Any,
        skip_unreadable: bool = False,
        *,
        keep: str | Sequence[str] = (),
        keep_index: bool = False,
        probabilities: bool = False,
        threshold: float | None = None,
        novelty: bool = False,
    ) -> "pd.DataFrame":
        """The columns `id`, `label` and `confidence`, or for numbers `id`, `value`, `low` and `high`.

        `keep` names columns of the input to carry over, and `keep_index` gives the result a DataFrame's own index.
        The other options are those of `udg predict`.
        """
        import pandas as pd

        if keep_index and not isinstance(samples, pd.DataFrame):
            raise InputError("`keep_index` needs a DataFrame. Leave it out, and join on `id`.")
        opened, keep = self.open(samples, skip_unreadable), [keep] if isinstance(keep, str) else keep
        chunks = list(prediction_chunks(self, opened, keep, probabilities, threshold, novelty))
        table = pd.DataFrame({name: np.concatenate([columns[name] for columns in chunks]) for name in chunks[0]})
        return table.set_axis(samples.index[opened.places(table["id"].tolist())]) if keep_index else table

    def predictions(self, samples: Any, skip_unreadable: bool = False) -> Iterator[tuple[Any, ...]]:
        """The rows of `predict`, one at a time."""
        for columns in prediction_chunks(self, self.open(samples, skip_unreadable)):
            yield from zip(*(values.tolist() for values in columns.values()), strict=True)

    def check(self, samples: Any, skip_unreadable: bool = False) -> "Check":
        """With no labels: the `verdict` of `udg check`, and all that it rests on."""
        from udgcli.deploy.check import check

        return check(self, self.open(samples, skip_unreadable))

    def evaluate(self, samples: Any, skip_unreadable: bool = False, *, label_column: str | None = None) -> "Scores":
        """The scores of `udg evaluate`, on samples in class folders or with a column of labels."""
        from udgcli.deploy.scoring import evaluate

        return evaluate(self, self.open(samples, skip_unreadable), label_column)

    def suggest(
        self,
        samples: Any,
        count: int = 20,
        to: str | Path | None = None,
        *,
        keep: str | Sequence[str] = (),
        skip_unreadable: bool = False,
    ) -> "pd.DataFrame":
        """The samples most worth labelling, best first: `id`, an empty `label` and `keep`. `to` is a CSV file."""
        from udgcli.deploy.site import suggest

        keep = [keep] if isinstance(keep, str) else keep
        return suggest(self, self.open(samples, skip_unreadable), count, Path(to) if to else None, keep)

    def adapt(
        self,
        samples: Any,
        labels: Any = None,
        to: str | Path | None = None,
        *,
        same_mix: bool = False,
        force: bool = False,
        onnx: bool = False,
        skip_unreadable: bool = False,
    ) -> "Bundle":
        """A new bundle for the site of these samples, as `udg adapt` makes it, saved in `to` if that is given.

        `labels` is what `suggest` gave, filled in: its file, its DataFrame, or a mapping from id to label.
        """
        from udgcli.deploy.site import adapt

        return adapt(self, self.open(samples, skip_unreadable), labels, same_mix, Path(to) if to else None, force, onnx)

    def open(self, samples: Any, skip_unreadable: bool = False) -> NewSamples:
        """Samples that several methods can read, parsed once."""
        return samples if isinstance(samples, NewSamples) else NewSamples(self.manifest, samples, skip_unreadable)

    def inputs(self, samples: NewSamples) -> Iterator[Path]:
        """Everything that a command reads, which it must not write over."""
        yield from [self.path] if self.path else []
        yield from samples.inputs()

    def require_probe(self) -> Probe:
        """The probe, or else the message that there is none."""
        if self.probe is None:
            raise InputError(
                "This bundle has no probe, so it can embed but not predict. Run `udg fit` on data with labels, or "
                "`udg probe` with `probes` including linear, and export again."
            )
        return self.probe

    def require_summary(self) -> SiteSummary:
        """The summary of the training sites, or else the message that there is none."""
        if self.summary is None:
            cause = "has format 1, and so holds" if self.manifest.format_version == 1 else "holds"
            raise InputError(f"This bundle {cause} no summary of its training sites to compare with. {EXPORT_AGAIN}")
        return self.summary


def _check_unhashed(bundle: Bundle, probe: LinearProbe) -> None:
    """Format 1 has no hashes, but its probe must at least fit its encoder and classes."""
    manifest = bundle.manifest
    (layers,) = bundle.encoder.embed(np.zeros((1, *manifest.shape), np.float32), bundle.device)
    if probe.weight.shape != (len(manifest.classes), layers[manifest.features].shape[1]):
        raise InputError(f"The probe in {bundle.path} does not fit its encoder or its classes. {REMEDY}")
