"""The encoder and probe as one ONNX graph, checked against onnxruntime."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from udgcli.common.errors import InputError, UdgError
from udgcli.evaluation.classifier import LinearProbe
from udgcli.networks.encoder import Encoder, EncoderSpec

TOLERANCE = 1e-3


class _Graph(nn.Module):
    def __init__(self, encoder: Encoder, probe: LinearProbe | None, layer: str) -> None:
        super().__init__()
        self.encoder, self.layer = encoder, layer
        arrays = vars(probe) if probe else {}
        self.probe = nn.ParameterDict({name: torch.tensor(values) for name, values in arrays.items()})

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        # Copies, since two outputs of a graph cannot be one value.
        outputs = {name: values.clone() for name, values in self.encoder(samples).items()}
        if self.probe:
            logits = (outputs[self.layer] - self.probe["centre"]) @ self.probe["weight"].T + self.probe["bias"]
            outputs["probabilities"] = logits.softmax(1)
        return outputs


def export_onnx(encoder: Encoder, probe: LinearProbe | None, layer: str, path: Path) -> None:
    """The input, `samples`, is what the store holds: bytes (n, c, h, w), or a table's float32 cells (n, columns)."""
    if not all(find_spec(name) for name in ("onnx", "onnxscript", "onnxruntime")):
        raise InputError("--onnx needs three more packages. Run `pip install onnx onnxscript onnxruntime`.")
    import onnxruntime

    graph = _Graph(encoder, probe, layer).eval().requires_grad_(False)
    example = torch.from_numpy(_example(encoder.spec, 3))
    names = list(graph(example))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                graph,
                (example,),
                path,
                input_names=["samples"],
                output_names=names,
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                dynamo=True,
                external_data=False,
                verbose=False,
            )
    except RuntimeError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UdgError(
            f"{encoder.spec.backbone} cannot be exported to ONNX ({reason}). Export without --onnx."
        ) from None

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for count in (1, 8):
        samples = _example(encoder.spec, count)
        expected = graph(torch.from_numpy(samples))
        for name, values in zip(names, session.run(names, {"samples": samples}), strict=True):
            error_size = float(np.abs(values - expected[name].numpy()).max())
            if not error_size <= TOLERANCE * max(1.0, float(expected[name].abs().max())):
                raise UdgError(f"onnxruntime's {name} differs from torch's by {error_size:.2g}. Export without --onnx.")


def _example(spec: EncoderSpec, count: int) -> np.ndarray:
    random = np.random.default_rng(count)
    if spec.scaling is None:
        images = random.integers(0, 256, (count, *spec.shape), dtype=np.uint8)
        # A blank image too, since noise alone never shows a division by zero.
        images[1:2] = 255
        return images
    scaling, rows = spec.scaling, np.zeros((count, *spec.shape), np.float32)
    numbers = random.normal(scaling.centre, scaling.scale, (count, len(scaling.column)))
    rows[:, scaling.column] = np.where(np.array(scaling.code) < 0, numbers, scaling.code)
    rows[random.random(rows.shape) < 0.1] = np.nan
    return rows
