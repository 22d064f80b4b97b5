"""A model and its files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file, write_json
from udgcli.common.records import check_hashes, folder_hashes, sealed
from udgcli.deploy.folder import CORRECTION, ONNX, SCRIPT, SUMMARY, replacing_bundle
from udgcli.deploy.manifest import (
    EXPORT_AGAIN,
    MANIFEST,
    REMEDY,
    Description,
    EncoderRecord,
    FeaturesRecord,
    Manifest,
    MemberRecord,
    read_manifest,
)
from udgcli.deploy.script import script_for
from udgcli.deploy.summary import SiteSummary
from udgcli.evaluation.probes import LinearProbe, Probe
from udgcli.evaluation.tasks import TASKS, Task
from udgcli.kinds import kind_named
from udgcli.model.extractors import EncoderExtractor, Extractor, FixedExtractor
from udgcli.model.model import Member, Model

_ABSOLUTE_FOLDER = re.compile(r"^(local-dir:)?(?:[/~]|[A-Za-z]:[\\/])(?:.*[\\/](?=.))?")


@dataclass
class SavedModel:
    """All that a bundle holds. `Bundle` adds the commands that use it."""

    description: Description
    model: Model
    summary: SiteSummary | None = None
    path: Path | None = None
    """The folder that it was loaded from or saved in."""

    @classmethod
    def load(cls, path: str | Path, device: str = "cpu") -> Self:
        """Open a bundle's folder, after checking that its files are those that were written."""
        folder = Path(path)
        manifest = read_manifest(folder)
        check_hashes(folder, manifest.hashes, REMEDY)
        model = Model(
            {name: _load_extractor(record, manifest, folder, device) for name, record in manifest.extractors.items()},
            manifest.main,
            tuple(_load_member(record, manifest, folder) for record in manifest.members),
            manifest.classes,
            manifest.calibration,
            LinearProbe.load(folder / CORRECTION, REMEDY) if CORRECTION in manifest.hashes else None,
            _load_member(manifest.names, manifest, folder) if manifest.names else None,
        )
        description = Description(**{name: getattr(manifest, name) for name in Description.model_fields})
        summary = SiteSummary.load(folder / SUMMARY) if SUMMARY in manifest.hashes else None
        return cls(description, model, summary, folder)

    def save(self, destination: str | Path, onnx: bool = False, extras: Mapping[str, str] | None = None) -> None:
        """Write the bundle to a folder. An earlier bundle there is replaced, card and all.

        Args:
            destination: The folder.
            onnx: Also write the model as one ONNX graph, and predict.py, which runs that without udg.
            extras: Text files by name, such as the card.
        """
        model, extras = self.model, dict(extras or {})
        if onnx and model.members and (script := script_for(kind_named(self.description.kind))):
            extras[SCRIPT] = script
        with replacing_bundle(Path(destination), extras) as folder:
            extractors = {name: _save_extractor(each, folder) for name, each in model.extractors.items()}
            members = [_save_member(member, folder) for member in model.members]
            names = _save_member(model.names, folder) if model.names else None
            if model.correction:
                model.correction.save(folder / CORRECTION)
            if self.summary:
                self.summary.save(folder / SUMMARY)
            hashes = folder_hashes(folder)
            for name, text in extras.items():
                (folder / name).write_text(text, encoding="utf-8")
            if onnx:
                from udgcli.deploy.onnx_export import export_onnx

                export_onnx(model, folder / ONNX)
            manifest = Manifest(
                **dict(self.description),
                classes=model.classes,
                calibration=model.calibration,
                main=model.main,
                members=members,
                names=names,
                extractors=extractors,
                hashes=hashes,
                extras={name: hash_file(folder / name) for name in extras},
            )
            write_json(folder / MANIFEST, sealed(manifest.model_dump(mode="json")))
        self.path = Path(destination)

    @property
    def classes(self) -> list[str]:
        """In the order of the probabilities. Empty for numbers, and for a model that only embeds."""
        return self.model.classes

    @property
    def task(self) -> Task:
        """Classification or regression."""
        return TASKS[self.description.task]

    def require_members(self) -> Model:
        """The model, or else the message that it cannot predict."""
        if not self.model.members:
            raise InputError(
                "This bundle has no probe, so it can embed but not predict. Run `udg fit` with labels or --classes, or "
                "`udg probe` with `probes` including linear, and export again."
            )
        return self.model

    def require_summary(self) -> SiteSummary:
        """The summary of the training sites, or else the message that there is none."""
        if self.summary is None:
            raise InputError(f"This bundle holds no summary of its training sites to compare with. {EXPORT_AGAIN}")
        return self.summary


def _load_extractor(record: FeaturesRecord | EncoderRecord, manifest: Manifest, folder: Path, device: str) -> Extractor:
    if isinstance(record, FeaturesRecord):
        features = kind_named(manifest.kind).features(record.features)
        return FixedExtractor(record.features, features.model_validate(record.fitted))
    # Imported on demand: a model without a network needs no torch.
    from udgcli.encoders.encoder import Encoder
    from udgcli.encoders.spec import EncoderSpec
    from udgcli.training.devices import choose_device

    try:
        spec = EncoderSpec.model_validate(record.encoder)
    except ValueError:
        raise InputError(f"{folder / MANIFEST} is damaged at `encoder`. {REMEDY}") from None
    encoder = Encoder.load(spec, folder / record.file, REMEDY)
    encoder.is_joined = record.is_joined
    return EncoderExtractor(encoder, choose_device(device), record.reads)


def _save_extractor(extractor: Extractor, folder: Path) -> FeaturesRecord | EncoderRecord:
    if isinstance(extractor, FixedExtractor):
        return FeaturesRecord(features=extractor.name, fitted=extractor.features.model_dump(mode="json"))
    assert isinstance(extractor, EncoderExtractor)
    encoder, file = extractor.encoder, _free_name(folder, "model")
    encoder.save(folder / file)
    spec = _without_folders(encoder.spec.model_dump(mode="json"))
    return EncoderRecord(encoder=spec, file=file, is_joined=encoder.is_joined, reads=extractor.reads)


def _load_member(record: MemberRecord, manifest: Manifest, folder: Path) -> Member:
    probe = Probe.load(folder / record.file, REMEDY)
    if isinstance(probe, LinearProbe) and not manifest.names and len(probe.bias) != max(1, len(manifest.classes)):
        raise InputError(f"The probe in {folder} does not fit its classes. {REMEDY}")
    return Member(record.name, record.extractor, record.layer, probe, record.weight, record.log_scale)


def _save_member(member: Member, folder: Path) -> MemberRecord:
    file = _free_name(folder, "probe")
    member.probe.save(folder / file)
    fields = {name: getattr(member, name) for name in MemberRecord.model_fields if name != "file"}
    return MemberRecord(file=file, **fields)


def _free_name(folder: Path, stem: str) -> str:
    count = len(list(folder.glob(f"{stem}*.safetensors")))
    return f"{stem}-{count + 1}.safetensors" if count else f"{stem}.safetensors"


def _without_folders(spec: Any) -> Any:
    """A local model is rebuilt from its record, so the folder that it lay in stays on this machine."""
    if isinstance(spec, dict):
        return {key: _without_folders(value) for key, value in spec.items()}
    return _ABSOLUTE_FOLDER.sub(r"\1./", spec) if isinstance(spec, str) else spec
