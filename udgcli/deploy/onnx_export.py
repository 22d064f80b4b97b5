"""The encoder and probe as one ONNX graph, checked against onnxruntime."""

import logging
import warnings
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from udgcli.common.errors import InputError, UdgError
from udgcli.deploy.onnx_probes import outputs
from udgcli.encoders.encoder import Encoder
from udgcli.evaluation.probes import Probe

TOLERANCE = 1e-3


class _Graph(nn.Module):
    def __init__(self, encoder: Encoder, probe: Probe | None, layer: str, margin: float | None) -> None:
        super().__init__()
        self.encoder, self.probe, self.layer = encoder, probe, layer
        self.margin = np.nan if margin is None else margin

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        # Copies, since two outputs of a graph cannot be one value.
        layers = {name: values.clone() for name, values in self.encoder(samples).items()}
        return layers | (self.answers(outputs(self.probe, layers[self.layer])) if self.probe else {})

    def answers(self, found: Tensor) -> dict[str, Tensor]:
        if found.shape[1] > 1:
            return {"probabilities": found.exp()}
        return {"value": found[:, 0], "low": found[:, 0] - self.margin, "high": found[:, 0] + self.margin}

    def expected(self, samples: np.ndarray, features: np.ndarray) -> dict[str, Tensor]:
        """The probe reads the graph's own `features`, since a tree's answer jumps at the least rounding."""
        layers = self.encoder(torch.from_numpy(samples))
        if self.probe is None:
            return layers
        return layers | self.answers(torch.from_numpy(self.probe.outputs(features).reshape(len(features), -1)))


def check_exportable() -> None:
    """Refuse --onnx where it cannot work."""
    if not all(find_spec(name) for name in ("onnx", "onnxscript", "onnxruntime")):
        raise InputError("--onnx needs three more packages. Run `pip install onnx onnxscript onnxruntime`.")


def export_onnx(encoder: Encoder, probe: Probe | None, layer: str, path: Path, margin: float | None = None) -> None:
    """The input, `samples`, is what the store holds: bytes (n, c, h, w), or a table's float32 cells (n, columns)."""
    import onnxruntime

    spec = encoder.spec.trunk or encoder.spec
    if spec.inputs.example(1) is None:
        raise InputError(f"A model of {spec.inputs.noun} cannot be exported to ONNX. Leave out --onnx.")
    graph = _Graph(deepcopy(encoder).cpu(), probe, layer, margin).eval().requires_grad_(False)
    example = torch.from_numpy(spec.inputs.example(3))
    names = list(graph(example))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                graph,
                (example,),
                input_names=["samples"],
                output_names=names,
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                dynamo=True,
                verbose=False,
            )
    except RuntimeError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UdgError(f"{spec.backbone} cannot be exported to ONNX ({reason}). Export without --onnx.") from None
    assert program is not None
    for node in program.model.graph:
        # Stack traces, with this machine's paths.
        node.metadata_props.clear()
    program.save(path, external_data=False)

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for count in (1, 8):
        samples = spec.inputs.example(count)
        assert samples is not None
        found = dict(zip(names, session.run(names, {"samples": samples}), strict=True))
        for name, values in graph.expected(samples, found[layer]).items():
            # Without a margin, the interval is NaN by design.
            if name in ("low", "high") and margin is None:
                continue
            error_size = float(np.abs(found[name] - values.numpy()).max())
            if not error_size <= TOLERANCE * max(1.0, float(values.abs().max())):
                raise UdgError(f"onnxruntime's {name} differs from udg's by {error_size:.2g}. Export without --onnx.")
