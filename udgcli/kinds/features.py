"""Features that take no network to compute."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel

from udgcli.datasets.store import Store
from udgcli.settings import Settings

if TYPE_CHECKING:
    from torch import nn


class Features(BaseModel, ABC):
    """A fixed function from stored samples to vectors. It runs in NumPy, so a model of these alone needs no torch.

    Its fields are what it fitted, and are stored in the bundle. None of them may stand for a single sample.
    """

    is_fitted_once: ClassVar[bool] = False
    """Whether all folds share one fit, and the features that it gives. That suits features that are costly, and whose
    fit is so coarse that a held-out site's unlabelled samples hardly move it."""

    @classmethod
    @abstractmethod
    def fit(cls, store: Store, rows: np.ndarray, settings: Settings) -> Self:
        """Fit it on these rows of the store, without their labels."""

    @abstractmethod
    def __call__(self, samples: Any) -> np.ndarray:
        """float32 (n, width)."""

    def module(self) -> "nn.Module":
        """The same function in torch, for ONNX."""
        raise NotImplementedError

    def example(self, count: int) -> np.ndarray | None:
        """Made-up stored samples on which to check an ONNX graph. None where there can be no such graph."""
        return None
