"""Weights of transformers' models are stored under the names of published checkpoints.

The names in memory change between releases, and every release's `from_pretrained` reads the published ones.
"""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers.core_model_loading import revert_weight_conversion

Weights = dict[str, Tensor]


def _attention(inner: str) -> dict[str, str]:
    return {
        r"attention\.q_proj": f"attention.{inner}.query",
        r"attention\.k_proj": f"attention.{inner}.key",
        r"attention\.v_proj": f"attention.{inner}.value",
        r"attention\.o_proj": "attention.output.dense",
    }


_MLP = {r"mlp\.fc1": "intermediate.dense", r"mlp\.fc2": "output.dense"}
_VIT = {r"^layers\.": "encoder.layer."} | _attention("attention") | _MLP
_DINOV2 = _attention("attention") | {r"mlp\.down_proj": "mlp.weights_out"}
_BEIT = _VIT | {
    r"^shared_position_bias": "encoder.relative_position_bias",
    r"(?<=\d)\.relative_position_bias\.": ".attention.attention.relative_position_bias.",
}
_SWIN = _attention("self") | _MLP | {r"attention\.relative_position_bias\.": "attention.self."}
_TOWER = {r"^(?!vision_model\.|visual_projection\.)": "vision_model."}
# From the names that releases have had in memory, which a file may hold, to the published ones. An earlier release
# cannot know these, and a later one need not.
_RENAMED = {
    **dict.fromkeys(("vit", "vit_mae", "vit_msn", "deit", "ijepa"), _VIT),
    **dict.fromkeys(("dinov2", "dinov2_with_registers"), _DINOV2),
    **dict.fromkeys(("clip_vision_model", "siglip_vision_model"), _TOWER),
    "beit": _BEIT,
    "dinov3_vit": {r"^model\.": ""},
    "swin": _SWIN,
}
# The model computes these from its config, and only some releases list them among the weights.
_DERIVED = ("relative_position_index", "attention_bias_idxs", "position_ids")


def store_as_published(model: Any, **options: Any) -> None:
    """From now on its `state_dict` has the published names, and it loads any. `options` are its constructor's."""
    # Otherwise only those renamings are undone that its own checkpoint needed.
    model._weight_conversions = None
    model.register_state_dict_post_hook(_after_listing)
    model.register_load_state_dict_pre_hook(partial(_before_loading, options))


def published_names(model_type: str, weights: Mapping[str, Tensor]) -> Weights:
    renamed = {}
    for name, values in weights.items():
        for pattern, replacement in _RENAMED.get(model_type, {}).items():
            name = re.sub(pattern, replacement, name)
        if not name.endswith(_DERIVED):
            renamed[name] = values
    if _RENAMED.get(model_type) is _DINOV2:
        for gate in [name for name in renamed if "gate_proj" in name]:
            halves = [renamed.pop(gate), renamed.pop(gate.replace("gate_proj", "up_proj"))]
            renamed[gate.replace("gate_proj", "weights_in")] = torch.cat(halves)
    return renamed


def _after_listing(model: Any, state: Weights, prefix: str, _metadata: Any) -> None:
    published = published_names(model.config.model_type, revert_weight_conversion(model, _take(state, prefix)))
    state.update({prefix + name: values for name, values in published.items()})


def _before_loading(options: dict[str, Any], model: Any, state: Weights, prefix: str, *_: Any) -> None:
    """Faults are passed on, for `load_state_dict` to report."""
    stored = published_names(model.config.model_type, _take(state, prefix))
    read, found = type(model).from_pretrained(
        None, config=model.config, state_dict=stored, dtype=torch.float32, output_loading_info=True, **options
    )
    for name, values in read.state_dict().items():
        if name.endswith(_DERIVED):
            state[prefix + name] = model.get_buffer(name)
        elif name not in found["missing_keys"]:
            state[prefix + name] = values
    state.update({prefix + name: torch.empty(0) for name in found["unexpected_keys"]})


def _take(state: Weights, prefix: str) -> Weights:
    return {name.removeprefix(prefix): state.pop(name) for name in list(state) if name.startswith(prefix)}
