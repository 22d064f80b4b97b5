"""A published sentence encoder as a backbone. Only the transformers library's own code ever runs."""

import zlib
from collections.abc import Iterator, Sequence
from inspect import signature
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from udgcli.common.errors import InputError
from udgcli.kinds.texts.recipe import Dense, Pooling, Recipe
from udgcli.networks.backbone import Backbone
from udgcli.networks.hub import ModelFiles, unfit_weights
from udgcli.networks.published import Published
from udgcli.networks.tokenizers import load_tokenizer
from udgcli.networks.transformers_models import create_model

# For each thread of a CPU, and for a GPU: the tokens in a batch, and the padding that costs as much as one more batch.
THREAD_TOKENS, THREAD_PADDING = 1024, 16
GPU_TOKENS, GPU_PADDING = 32_768, 2048


class SentenceEncoder(Backbone):
    """Rows of UTF-8 in, a vector for each out. Its tokenizer is stored among its weights."""

    tokenizer: Tokenizer

    def __init__(self, published: Published, load: bool) -> None:
        """With `load`, it holds the weights and the tokenizer of the recorded revision. Without, it needs no file."""
        super().__init__()
        self.published, self.most_tokens = published, published.size
        self.recipe = recipe = Recipe.model_validate(published.config)
        network = _network_class(published.name, recipe.network.get("model_type", ""))
        options = {"add_pooling_layer": False} if "add_pooling_layer" in signature(network.__init__).parameters else {}
        self.model = create_model(published.name, published.revision, network, recipe.network, load, **options)
        self.dense = nn.ModuleList(nn.Linear(each.in_features, each.out_features, each.bias) for each in recipe.dense)
        pooled_width = len(recipe.pooling) * self.model.config.hidden_size
        self.width = recipe.dense[-1].out_features if recipe.dense else pooled_width
        self._packed_tokenizer = b""
        self.register_state_dict_post_hook(_untie)
        if load:
            files = ModelFiles.locate(published.name, published.revision)
            for layer, dense in zip(self.dense, recipe.dense, strict=True):
                _load_dense(layer, dense, files)
            self._unpack_tokenizer(zlib.compress(_tokenizer_json(files).encode()))

    def get_extra_state(self) -> Tensor:
        """In the format of the tokenizers library, which outlives the classes of transformers."""
        return torch.from_numpy(np.frombuffer(self._packed_tokenizer, np.uint8).copy())

    def set_extra_state(self, state: Tensor) -> None:
        self._unpack_tokenizer(state.cpu().numpy().tobytes())

    def _unpack_tokenizer(self, packed: bytes) -> None:
        self._packed_tokenizer, self.tokenizer = packed, Tokenizer.from_buffer(zlib.decompress(packed))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(self.most_tokens)

    def forward(self, samples: Tensor) -> Tensor:
        return self.embed([row.tobytes().rstrip(b"\0").decode() for row in samples.cpu().numpy()])

    def embed(self, texts: Sequence[str]) -> Tensor:
        """(texts, width). Texts of about the same length share a batch."""
        tokens, device = [self._tokens(text) for text in texts], self.model.device
        vectors = torch.empty(len(texts), self.width, device=device)
        for rows in batches_by_length([len(own) for own in tokens], device):
            vectors[rows] = self._embed_batch([tokens[row] for row in rows]).float()
        return vectors

    def _tokens(self, text: str) -> Tensor:
        text = (self.recipe.prefix + text).strip()
        # Some tokenizers add no marks of their own, and a network needs one token.
        return torch.tensor(self.tokenizer.encode(text.lower() if self.recipe.is_lower_case else text).ids or [0])

    def _embed_batch(self, tokens: list[Tensor]) -> Tensor:
        device, padding = self.model.device, getattr(self.model.config, "pad_token_id", None) or 0
        ids = pad_sequence(tokens, batch_first=True, padding_value=padding).to(device)
        is_text = pad_sequence([torch.ones_like(own) for own in tokens], batch_first=True).to(device)
        states = self.model(input_ids=ids, attention_mask=is_text).last_hidden_state
        is_pooled = is_text.clone()
        if not self.recipe.pools_prefix and self.recipe.prefix:
            # The prefix's tokens, without the mark that ends a text.
            is_pooled[:, : len(self._tokens("")) - 1] = 0
        vectors = torch.cat([pool(states, is_pooled, mode) for mode in self.recipe.pooling], 1)
        for layer, dense in zip(self.dense, self.recipe.dense, strict=True):
            vectors = getattr(nn, dense.activation)()(layer(vectors))
        return normalize(vectors) if self.recipe.has_unit_length else vectors


def batches_by_length(lengths: Sequence[int], device: torch.device) -> Iterator[list[int]]:
    """Positions in `lengths`, from the longest. A batch ends when it is full, or has gathered too much padding."""
    most_tokens, most_padding = GPU_TOKENS, GPU_PADDING
    if device.type == "cpu":
        most_tokens, most_padding = THREAD_TOKENS * torch.get_num_threads(), THREAD_PADDING * torch.get_num_threads()
    batch: list[int] = []
    padding = 0
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        if batch:
            longest = lengths[batch[0]]
            padding += longest - lengths[row]
            if padding > most_padding or (len(batch) + 1) * longest > most_tokens:
                yield batch
                batch, padding = [], 0
        batch.append(row)
    if batch:
        yield batch


def pool(states: Tensor, is_pooled: Tensor, mode: Pooling) -> Tensor:
    """From (texts, tokens, width) to (texts, width). `is_pooled` marks the tokens that count with a 1."""
    positions = torch.arange(1, states.shape[1] + 1, device=states.device)
    if mode in ("cls", "lasttoken"):
        places = is_pooled.argmax(1) if mode == "cls" else (is_pooled * positions).argmax(1)
        return states[torch.arange(len(states)), places]
    if mode == "max":
        return states.masked_fill(is_pooled[:, :, None] == 0, -torch.inf).amax(1)
    weights = is_pooled * positions if mode == "weightedmean" else is_pooled
    totals = weights.sum(1, keepdim=True).clamp(min=1)
    return (states * weights[:, :, None]).sum(1) / (totals.sqrt() if mode == "mean_sqrt_len_tokens" else totals)


def _untie(_module: nn.Module, state: dict[str, Tensor], *_: Any) -> None:
    """T5 lists its embeddings under two names, and a safetensors file cannot hold one tensor twice."""
    seen = set()
    for name, values in state.items():
        if values.data_ptr() in seen:
            state[name] = values.clone()
        seen.add(values.data_ptr())


def _network_class(name: str, kind: str) -> Any:
    if kind not in transformers.CONFIG_MAPPING:
        raise InputError(
            f"{name} is not a model that transformers {transformers.__version__} holds, and udg never runs remote "
            "code. Upgrade transformers, or choose another `backbone`."
        )
    settings = transformers.CONFIG_MAPPING[kind]
    # Of a model like T5, the first mapping gives the encoder alone.
    network = transformers.MODEL_FOR_TEXT_ENCODING_MAPPING.get(settings, None)
    network = network or transformers.MODEL_MAPPING.get(settings, None)
    if getattr(network, "main_input_name", None) != "input_ids" or settings.sub_configs:
        raise InputError(f"{name} is a '{kind}' model, not an encoder of texts. Choose another `backbone`, or auto.")
    return network


def _tokenizer_json(files: ModelFiles) -> str:
    tokenizer = getattr(load_tokenizer(files), "backend_tokenizer", None)
    if tokenizer is None:
        raise InputError(f"{files.name} has no tokenizer.json that a bundle could hold. Choose another `backbone`.")
    return tokenizer.to_str()


def _load_dense(layer: nn.Module, dense: Dense, files: ModelFiles) -> None:
    path = files.first_of(f"{dense.folder}/model.safetensors", f"{dense.folder}/pytorch_model.bin")
    if path is None:
        raise unfit_weights(files.name, f"{dense.folder} holds none")
    try:
        weights = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        layer.load_state_dict({name.removeprefix("linear."): values for name, values in weights.items()})
    except (OSError, RuntimeError, EOFError, UnpicklingError, SafetensorError) as error:
        raise unfit_weights(files.name, error) from None
