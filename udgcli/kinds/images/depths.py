"""Which values of deep images become black and white.

A file of 16 bits may hold 10, 12, 14 or 16, and its values alone cannot tell a dark image from a shallow one. So the
depth is settled for a site and never for an image, by comparing its images' peaks with those of a known depth.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

Range = tuple[float, float]
BYTES = "bytes"
WHITES = (255, 1023, 4095, 16383, 65535)
FEWEST_IMAGES = 10
# The usual depths lie a factor of four apart, so a site may be this much darker or brighter and keep its own.
SLACK = 2
# A depth suits a site if no more than this share of its images then look unusual, and no other depth does much better.
MOST_UNUSUAL, CLEARLY_FEWER = 0.25, 0.1
RARE = 0.02


@dataclass(frozen=True, slots=True)
class Span:
    """The values of one image."""

    kind: str
    """integer, float or scan. BYTES for an image of 8 bits."""
    low: float
    high: float
    peak: float
    """The highest value on a coarse grid, which a stray hot pixel seldom moves."""

    def brightness(self, ends: Range) -> float:
        """The peak, from 0 for black to 1 for white."""
        return (self.peak - ends[0]) / ((ends[1] - ends[0]) or 1)


class Depths(BaseModel):
    """What a model records of its training images."""

    ranges: dict[str, list[Range]] = {}
    """Those that its sites had, by kind of deep image."""
    brightness: Range = (0, 1)
    """The usual brightness of an image's peak, apart from rare ones. All of it where that is not known."""

    def choose(self, spans: Sequence[Span], others: Sequence[Range]) -> list[Range]:
        """The ranges that suit these new images of one kind: a training site's if any does, and else some `others`.

        Only a single range is a certain answer.
        """
        known = self.ranges.get(spans[0].kind, [])
        holding = sorted(ends for ends in known if _unusual(spans, ends, (-np.inf, self.brightness[1])) <= MOST_UNUSUAL)
        if holding and len(spans) < FEWEST_IMAGES and len(known) == 1:
            return holding
        highest = max(span.high for span in spans)
        others = [ends for ends in others if ends not in known and not overflows(spans, ends)]
        suiting = _suiting(spans, known + others, self.brightness)
        # A site that is merely darker than any in training keeps its darkness.
        suiting = [ends for ends in suiting if ends in known] or suiting or holding[:1]
        return [ends for ends in suiting if ends[1] == highest] or suiting


def usual_range(kind: str, low: float, high: float) -> Range:
    """The smallest customary range that holds these values, so that 12 bits stored in 16 are not nearly black."""
    is_counted = kind == "integer" or (kind == "scan" and high > 255)
    if low >= 0 and is_counted and high <= WHITES[-1]:
        return 0, next(white for white in WHITES if high <= white)
    if low >= 0:
        return 0, next((white for white in (1, 255) if white / 8 < high <= white), high or 1)
    return low, high


def possible_depths(spans: Sequence[Span]) -> list[Range]:
    """The customary ranges that images of one kind may have. None for values with a sign, such as a CT scan's."""
    if min(span.low for span in spans) < -max(span.high for span in spans) / 10:
        return []
    whites = WHITES if spans[0].kind == "integer" else (1, *WHITES)
    return [(0, white) for white in whites]


def site_ranges(sites: Mapping[str, Sequence[Span]]) -> dict[str, Range]:
    """For training images of one kind: one range for all, except at a site that plainly has fewer bits."""
    own = {site: _holding_range(spans) for site, spans in sites.items()}
    shared = _holding_range([span for spans in sites.values() for span in spans])
    depths = [(0.0, float(white)) for white in (1, *WHITES)]
    deepest = [span for site, spans in sites.items() if own[site] == shared for span in spans]
    ranges = dict.fromkeys(sites, shared)
    if shared in depths and deepest:
        usual = usual_brightness(span.brightness(shared) for span in deepest)
        for site, spans in sites.items():
            candidates = [ends for ends in depths if own[site][1] <= ends[1] <= shared[1]]
            ranges[site] = max(_suiting(spans, candidates, usual), default=shared)
    return ranges


def overflows(spans: Sequence[Span], ends: Range) -> bool:
    """Whether more than a rare image has values well past white."""
    return bool(np.mean([span.brightness(ends) > 1.01 for span in spans]) > RARE)


def usual_brightness(values: Iterable[float]) -> Range:
    """Rounded, so that neither end gives away one image's value."""
    low, high = np.quantile(list(values), [RARE, 1 - RARE])
    return float(f"{low:.2g}"), float(f"{high:.2g}")


def by_kind_and_site(spans: Mapping[int, Span], sites: Sequence[str]) -> dict[str, dict[str, list[Span]]]:
    """`spans` and `sites` go by row."""
    found: dict[str, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    for row, span in spans.items():
        found[span.kind][sites[row]].append(span)
    return found


def _holding_range(spans: Sequence[Span]) -> Range:
    highs = np.array([span.high for span in spans])
    usual = float(np.quantile(highs, 1 - RARE, method="higher"))
    # A few images with a hot pixel or a stamp in white must not darken all the others.
    high = usual if 0 < SLACK**3 * usual < highs.max() else float(highs.max())
    return usual_range(spans[0].kind, min(span.low for span in spans), high)


def _suiting(spans: Sequence[Span], candidates: Sequence[Range], usual: Range) -> list[Range]:
    shares = {ends: _unusual(spans, ends, usual) for ends in candidates}
    allowed = min(MOST_UNUSUAL, min(shares.values(), default=0) + CLEARLY_FEWER)
    return [ends for ends, share in shares.items() if share <= allowed]


def _unusual(spans: Sequence[Span], ends: Range, usual: Range) -> float:
    """The share of images that this range makes far darker or brighter than the `usual` ones."""
    brightness = np.array([span.brightness(ends) for span in spans])
    return float(np.mean((brightness < usual[0] / SLACK) | (brightness > max(1, SLACK * usual[1]))))
