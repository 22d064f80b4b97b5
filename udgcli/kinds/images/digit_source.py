"""The built-in digits. They are made and not read, but a model of them takes any new images."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file, hash_json, project_path
from udgcli.datasets.draft import Draft
from udgcli.kinds.images.digits import digit_styles, read_digits
from udgcli.kinds.images.mnist import find_idx_files, read_idx
from udgcli.kinds.images.source import ImageSource
from udgcli.kinds.source import Survey
from udgcli.settings.data import SourceSettings


class DigitSource(ImageSource):
    @classmethod
    def of(cls, settings: SourceSettings) -> Self:
        return cls(None, settings=settings)

    def recognises(self) -> bool:
        if self.origin.path is None:
            return False
        with suppress(InputError):
            return bool(find_idx_files(self.origin.path))
        return False

    def survey(self, given: Collection[str]) -> Survey:
        settings = self.settings
        refuse_numbers(settings)
        labels = [str(label) for label in read_idx(find_idx_files(self._path)[1], dimensions=1)]
        labels = [label for label in labels if label in settings.classes or not settings.classes]
        styles = list(digit_styles(settings))
        return Survey(
            self,
            {"digits": "full"},
            {style: len(labels[position :: len(styles)]) for position, style in enumerate(styles)},
            dict(sorted(Counter(labels).items())),
            len(labels),
            [f"Found {len(labels):,} MNIST digits. `dataset` chooses their domains: mnist-c or rotated-mnist."],
        )

    def fingerprint(self) -> str | None:
        settings = self.settings
        if settings.digits == "embedded" or not settings.source:
            return None
        return hash_json([hash_file(path) for path in find_idx_files(project_path(settings.source))])

    def draft(self, path: Path | None) -> tuple[Draft, Any]:
        settings = self.settings
        refuse_numbers(settings)
        assert path, "The digits are always stored in a file."
        return read_digits(settings, path), None


def refuse_numbers(settings: SourceSettings) -> None:
    if settings.task == "regression":
        raise InputError(
            "`task: regression` needs numbers as labels, and digits give classes. Set `source` to a table or a "
            "manifest with a column of numbers, or `task: classification`."
        )
