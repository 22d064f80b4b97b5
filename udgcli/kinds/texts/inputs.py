"""Stored texts in front of a frozen sentence encoder, or as the n-grams of the `raw` control."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from udgcli.augment.policies import TABLE_POLICIES, TablePolicy
from udgcli.datasets.store import Store
from udgcli.kinds.inputs import Inputs
from udgcli.kinds.texts.ngrams import HashedNgrams, fit_ngrams
from udgcli.kinds.texts.packed import PackedTexts
from udgcli.kinds.texts.recipe import E5_PREFIX, describe
from udgcli.networks.backbone import Backbone
from udgcli.networks.published import Published
from udgcli.settings import Settings
from udgcli.settings.resolved import Network, Views

# More than any encoder's tokens can span, so that a whole book is not tokenized for the sake of its first page.
MOST_CHARACTERS = 2**16
PHRASES = ("{}", "This is {}.", "This is about {}.")
# The inverse temperatures that sentence-transformers and E5 train with.
LOGIT_SCALE, E5_LOGIT_SCALE = 20, 100


class TextInputs(Inputs):
    noun, policies = "texts", {"none": TABLE_POLICIES["none"]}

    ngrams: HashedNgrams | None = None
    """None in front of a sentence encoder, which has its own tokenizer."""

    @classmethod
    def choices(cls, settings: Settings, shape: Sequence[int]) -> dict[str, Any]:
        return {"backbone": settings.backbone, "augment": "none", "flip": False}

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, network: Network) -> Self:
        if network.is_frozen:
            return cls()
        return cls(ngrams=fit_ngrams(store, rows, network))

    @property
    def shape(self) -> list[int]:
        return [self.ngrams.width if self.ngrams else 1]

    def batch(self, samples: PackedTexts) -> Tensor:
        """For a sentence encoder, uint8 (texts, longest): their UTF-8, padded with zeros. No stored text holds one."""
        if self.ngrams:
            return torch.from_numpy(self.ngrams(samples))
        contents = np.array([text[:MOST_CHARACTERS].encode() for text in samples.texts])
        return torch.from_numpy(contents.view(np.uint8).reshape(len(samples), -1))

    def layer(self, for_views: bool = False) -> nn.Module:
        return nn.Identity()

    def backbone(self, name: str, pretrained: bool | Path, published: Published | None, **options: Any) -> Backbone:
        # Imported on demand: the n-grams need no transformers.
        from udgcli.kinds.texts.encoder import SentenceEncoder

        return SentenceEncoder(published or describe(name), load=published is None or pretrained is True)

    def name_vectors(self, published: Published, names: Sequence[str]) -> np.ndarray:
        from udgcli.kinds.texts.encoder import SentenceEncoder

        encoder = SentenceEncoder(published, load=True).eval()
        with torch.no_grad():
            vectors = encoder.embed([phrase.format(name) for name in names for phrase in PHRASES])
        by_name = normalize(vectors).view(len(names), len(PHRASES), -1).mean(1)
        scale = E5_LOGIT_SCALE if encoder.recipe.prefix == E5_PREFIX else LOGIT_SCALE
        return scale * normalize(by_name).numpy()

    def adjust(self, policy: TablePolicy, views: Views) -> TablePolicy:
        return policy
