"""Decoding the images of one listing, for training or as new samples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from udgcli.common.console import progress
from udgcli.common.errors import some
from udgcli.kinds.images import decoding
from udgcli.kinds.images.decoding import Unreadable
from udgcli.kinds.images.depths import BYTES, FEWEST_IMAGES, Depths, Range, Span, usual_brightness
from udgcli.kinds.images.pixels import Picture, Recipe, measure, render
from udgcli.kinds.images.ranges import Ranges

CLIPPED = "Clipped values beyond black or white in some images ({count:,}): {names}."
FLAT = "Some images are one flat colour ({count:,}): {names}."


@dataclass
class Reader:
    """The sequences go by row."""

    entries: Sequence[Any]
    ids: Sequence[str]
    sites: Sequence[str]
    rows: Sequence[int]
    """Those that count for the ranges."""
    ranges: Ranges | None
    """None stretches each deep image alone."""
    failures: list[Unreadable] = field(default_factory=list)
    flat_places: list[int] = field(default_factory=list)
    """Among the images that `read` gave, those of one colour."""
    _brightness: list[float] = field(default_factory=list)
    _remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    _ends: dict[int, Range] = field(default_factory=dict)

    def read(self, rows: Sequence[int], recipe: Recipe) -> Iterator[tuple[int, Picture]]:
        """The readable ones. It notes the others in `failures`."""
        self.failures, self.flat_places, self._brightness = [], [], []
        self._remarks.clear()
        with progress("Reading images", len(rows)) as advance:
            for done, (row, picture) in enumerate(zip(rows, self.pictures(rows, recipe), strict=True), 1):
                advance(done)
                if isinstance(picture, Unreadable):
                    self.failures.append(picture)
                else:
                    self._note(row, picture)
                    yield row, picture

    def pictures(self, rows: Sequence[int], recipe: Recipe) -> Iterator[Picture | Unreadable]:
        """Most sources hold no deep image, so the ranges are settled only when the first one turns up."""

        def render_row(row: int) -> Picture | Unreadable:
            own = replace(recipe, ends=self._ends[row]) if row in self._ends else recipe
            return decoding.with_image(self.entries[row], self.ids[row], own, render)

        done = 0
        with closing(decoding.in_parallel(render_row, rows)) as pictures:
            for picture in pictures:
                if self.ranges and not self._ends and isinstance(picture, Picture) and picture.span.kind != BYTES:
                    break
                done += 1
                yield picture
        if self.ranges and done < len(rows):
            self._ends = self.ranges.settle(self._spans(recipe), self.sites)
            yield from decoding.in_parallel(render_row, rows[done:])

    def remarks(self) -> list[str]:
        """Notices on the images that `read` gave."""
        return [remark.format(count=len(ids), names=some(ids, 3)) for remark, ids in self._remarks.items()]

    def depths(self) -> Depths:
        """Of the images that `read` gave."""
        by_kind = self.ranges.by_kind if self.ranges else {}
        depths = Depths(ranges={kind: sorted(set(by_site.values())) for kind, by_site in by_kind.items()})
        if len(self._brightness) >= FEWEST_IMAGES:
            depths.brightness = usual_brightness(self._brightness)
        return depths

    def _spans(self, recipe: Recipe) -> dict[int, Span]:
        def measure_row(row: int) -> Span | Unreadable | None:
            return decoding.with_image(self.entries[row], self.ids[row], recipe, measure)

        spans = {}
        with progress("Measuring deep images", len(self.rows)) as advance:
            for done, (row, span) in enumerate(
                zip(self.rows, decoding.in_parallel(measure_row, self.rows), strict=True), 1
            ):
                advance(done)
                if isinstance(span, Span):
                    spans[row] = span
        return spans

    def _note(self, row: int, picture: Picture) -> None:
        span, remarks = picture.span, list(picture.remarks)
        low, high = self._ends.get(row, (span.low, span.high))
        self._brightness.append(span.brightness((low, high)))
        if span.low < low or span.high > high:
            remarks.append(CLIPPED)
        if (picture.pixels == picture.pixels[:, :1, :1]).all():
            remarks.append(FLAT)
            self.flat_places.append(len(self._brightness) - 1)
        for remark in remarks:
            self._remarks[remark].append(self.ids[row])
