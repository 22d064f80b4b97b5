"""The half of SigLIP or CLIP that reads texts. Only `udg fit` runs it, and no bundle holds it."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers

from udgcli.networks.architectures import TWO_TOWERS
from udgcli.networks.hub import ModelFiles
from udgcli.networks.published import Published, tower_config
from udgcli.networks.tokenizers import has_tokenizer, load_tokenizer
from udgcli.networks.transformers_models import create_model
from udgcli.settings.backbones import CONFIG

TEXTS_AT_ONCE = 16


def embed_texts(published: Published, texts: Sequence[str]) -> np.ndarray | None:
    """float32 (texts, width), in the space of the image tower's features. None for a model that reads no text."""
    if published.config.get("model_type") not in [f"{kind}_vision_model" for kind in TWO_TOWERS]:
        return None
    files = ModelFiles.locate(published.name, published.revision)
    config = files.read_json(CONFIG)
    if config["model_type"] not in TWO_TOWERS or not has_tokenizer(files):
        return None
    is_clip = config["model_type"] == "clip"
    network = transformers.CLIPTextModelWithProjection if is_clip else transformers.SiglipTextModel
    model = create_model(published.name, published.revision, network, tower_config(config, "text"), load=True).eval()
    tokens = _tokens(files, texts, model.config.max_position_embeddings)
    with torch.no_grad():
        outputs = map(model, tokens.split(TEXTS_AT_ONCE))
        return torch.cat([each.text_embeds if is_clip else each.pooler_output for each in outputs]).numpy()


def _tokens(files: ModelFiles, texts: Sequence[str], length: int) -> torch.Tensor:
    # SigLIP was trained in lower case, and reads its vector off the last place, padding and all.
    options = {"padding": "max_length", "max_length": length, "truncation": True, "return_tensors": "pt"}
    return load_tokenizer(files)([text.lower() for text in texts], **options)["input_ids"]
