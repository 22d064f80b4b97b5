"""The range of values that each deep image of a source is scaled by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from udgcli.common.errors import some
from udgcli.kinds.images.depths import (
    FEWEST_IMAGES,
    Depths,
    Range,
    Span,
    by_kind_and_site,
    overflows,
    possible_depths,
    site_ranges,
    usual_range,
)

Sites = Mapping[str, Sequence[Span]]


@dataclass
class Ranges:
    """`given` is a `pixel_range` of two numbers. `depths` are a model's, and None while they are being settled."""

    given: Range | None
    depths: Depths | None
    by_kind: dict[str, dict[str, Range]] = field(default_factory=dict)
    """By kind of deep image, and then by site."""
    notices: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Why new images may be scaled wrongly, each with its remedy."""

    def settle(self, spans: Mapping[int, Span], sites: Sequence[str]) -> dict[int, Range]:
        """`spans`, `sites` and the result go by row."""
        for kind, by_site in by_kind_and_site(spans, sites).items():
            if self.depths is None:
                self.by_kind[kind] = self._for_training(kind, by_site)
            else:
                self.by_kind[kind] = self._for_new_images(kind, by_site, self.depths)
        return {row: self.by_kind[span.kind][sites[row]] for row, span in spans.items()}

    def _for_training(self, kind: str, sites: Sites) -> dict[str, Range]:
        if self.given:
            return dict.fromkeys(sites, self.given)
        ranges = site_ranges(sites)
        self.notices.append(
            f"Scaled {kind} images of more than 8 bits from black to white by {_describe(ranges)}. "
            "`pixel_range` takes other ends, or `each` to stretch each image alone."
        )
        return ranges

    def _for_new_images(self, kind: str, sites: Sites, depths: Depths) -> dict[str, Range]:
        known = depths.ranges.get(kind, [])
        if self.given and self.given not in known:
            return dict.fromkeys(sites, self.given)
        every = [span for spans in sites.values() for span in spans]
        others = [] if self.given else possible_depths(every)
        shared = depths.choose(every, others)
        ranges: dict[str, Range] = {}
        doubtful: list[Span] = []
        for site, spans in sites.items():
            choices = depths.choose(spans, others)
            if len(shared) == 1:
                # A few images cannot show that they have fewer bits than the rest.
                follows_the_rest = len(spans) < FEWEST_IMAGES and not overflows(spans, shared[0])
                if follows_the_rest or shared[0] in choices:
                    choices = shared
            if len(choices) != 1:
                doubtful += spans
            ranges[site] = self.given or min(choices, default=usual_range(kind, *_extremes(spans)))
        if doubtful:
            self.doubts.append(_doubt(kind, doubtful, depths))
        elif set(ranges.values()) - set(known):
            self.notices.append(
                f"Scaled {kind} images by {_describe(ranges)}, which makes them as bright as in training."
            )
        return ranges


def _doubt(kind: str, spans: Sequence[Span], depths: Depths) -> str:
    low, high = _extremes(spans)
    trained = [f"values from {start:g} to {end:g}" for ranges in depths.ranges.values() for start, end in ranges]
    return (
        f"The depth of {len(spans):,} images is not certain: their values run from {low:g} to {high:g}, and the model "
        f"was trained on {some(trained) or 'images of 8 bits'}. Name the values that are black and white, as in "
        "-S 'pixel_range=[0, 4095]' for a camera of 12 bits."
    )


def _extremes(spans: Sequence[Span]) -> Range:
    return min(span.low for span in spans), max(span.high for span in spans)


def _describe(ranges: Mapping[str, Range]) -> str:
    told = {site: f"{low:g} to {high:g}" for site, (low, high) in sorted(ranges.items())}
    if len(set(told.values())) == 1:
        return next(iter(told.values()))
    return some(f"{ends} at '{site}'" for site, ends in told.items())
