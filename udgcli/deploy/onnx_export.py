"""A model as one ONNX graph, checked against onnxruntime."""

import logging
import warnings
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from udgcli.common.errors import InputError, UdgError
from udgcli.deploy.onnx_probes import constant, logits, outputs
from udgcli.model.answers import answer_columns
from udgcli.model.calibration import LEAST_SIZE
from udgcli.model.extractors import EncoderExtractor, Extractor, FixedExtractor
from udgcli.model.model import Member, Model

TOLERANCE = 1e-3
# A tree's answer jumps at the least rounding, so a few of the checked rows may differ.
CHECKED_ROWS, ROWS_THAT_MAY_DIFFER = 8, 1


class _Graph(nn.Module):
    """`Model` in torch."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.extractors = nn.ModuleList(_module(extractor) for extractor in model.extractors.values())

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        model, encoded = self.model, dict[str, dict[str, Tensor]]()
        for (name, extractor), module in zip(model.extractors.items(), self.extractors, strict=True):
            found = module(encoded[extractor.reads]["backbone"] if extractor.reads else samples)
            encoded[name] = found if isinstance(found, dict) else dict.fromkeys(extractor.layers, found)
        # Copies, since two outputs of a graph cannot be one value.
        layers = {name: values.clone() for name, values in encoded[model.main[0]].items()}
        if not model.members:
            return layers
        weighted = [each.weight * _answer(each, encoded[each.extractor][each.layer]) for each in model.members]
        mean, features = torch.stack(weighted).sum(0), layers[model.main[1]]
        correction = logits(model.correction, features) if model.correction else 0
        if not model.classes:
            return layers | self._interval((mean + correction)[:, 0], features)
        found = mean.log() + constant(model.calibration.bias or 0)
        if model.names:
            by_name, known = logits(model.names.probe, encoded[model.names.extractor][model.names.layer]), mean.shape[1]
            leads = by_name[:, known:] - by_name[:, :known].amax(1, keepdim=True)
            found = torch.cat([found, found.amax(1, keepdim=True) + leads], 1)
        return layers | {"probabilities": ((found + correction) / model.calibration.temperature).softmax(1).float()}

    def _interval(self, values: Tensor, features: Tensor) -> dict[str, Tensor]:
        calibration = self.model.calibration
        values = values.clamp(min=calibration.floor) if calibration.floor is not None else values
        margins = (1 + calibration.slope * (values - calibration.usual_value)).clamp(min=LEAST_SIZE)
        if novelty := calibration.novelty:
            scores = (features - constant(novelty.centre)) / constant(novelty.scale)
            margins = margins * scores.square().mean(1).sqrt().clamp(min=1).sqrt()
        margins = margins * (np.nan if calibration.margin is None else calibration.margin)
        low = (values - margins).clamp(min=calibration.floor) if calibration.floor is not None else values - margins
        return {"value": values.float(), "low": low.float(), "high": (values + margins).float()}


def _module(extractor: Extractor) -> nn.Module:
    if isinstance(extractor, FixedExtractor):
        return extractor.features.module()
    assert isinstance(extractor, EncoderExtractor)
    return deepcopy(extractor.encoder).cpu()


def _answer(member: Member, features: Tensor) -> Tensor:
    """Probabilities (n, classes) or values (n, 1), in float64, which keeps the smallest probabilities."""
    found = outputs(member.probe, features).double()
    if member.log_scale:
        return found.clamp(max=member.log_scale.ceiling).exp() - member.log_scale.offset
    return found.exp() if found.shape[1] > 1 else found


def check_exportable() -> None:
    """Refuse --onnx without its packages."""
    if not all(find_spec(name) for name in ("onnx", "onnxscript", "onnxruntime")):
        raise InputError("--onnx needs three more packages. Run `pip install onnx onnxscript onnxruntime`.")


def export_onnx(model: Model, path: Path) -> None:
    """The input, `samples`, is what a store holds, such as an image's bytes or a table's float32 cells."""
    check_exportable()
    import onnxruntime

    example = torch.from_numpy(_example(model, 3))
    graph = _Graph(model).eval().requires_grad_(False)
    names = list(graph(example))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                graph,
                (example,),
                input_names=["samples"],
                output_names=names,
                dynamic_shapes=({0: "batch"},),
                dynamo=True,
                verbose=False,
            )
    except RuntimeError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UdgError(f"This model cannot be exported to ONNX ({reason}). Export without --onnx.") from None
    assert program is not None
    for node in program.model.graph:
        # Stack traces, with this machine's paths.
        node.metadata_props.clear()
    program.save(path, external_data=False)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    session.run(names, {"samples": _example(model, 1)})
    samples = _example(model, CHECKED_ROWS)
    _compare(dict(zip(names, session.run(names, {"samples": samples}), strict=True)), _expected(model, samples))


def _example(model: Model, count: int) -> np.ndarray:
    examples = [each.example(count) for each in model.extractors.values() if not each.reads]
    if examples[0] is None or any(example is None for example in examples):
        raise InputError("A model of this kind of data cannot be exported to ONNX. Leave out --onnx.")
    return examples[0]


def _expected(model: Model, samples: np.ndarray) -> dict[str, np.ndarray]:
    encoded = model.encode(samples)
    layers = encoded[model.main[0]]
    if not model.members:
        return layers
    if model.classes:
        return layers | {"probabilities": np.exp(model.outputs(encoded))}
    return layers | answer_columns(model, encoded)


def _compare(found: dict[str, np.ndarray], expected: dict[str, np.ndarray]) -> None:
    for name, values in expected.items():
        tolerance = TOLERANCE * max(1.0, float(np.nan_to_num(np.abs(values)).max()))
        is_close = np.isclose(found[name], values, rtol=0, atol=tolerance, equal_nan=True).reshape(len(values), -1)
        if (~is_close.all(1)).sum() > ROWS_THAT_MAY_DIFFER or (np.isnan(found[name]) != np.isnan(values)).any():
            raise UdgError(f"onnxruntime's {name} differs from udg's. Export without --onnx.")
