"""What is usual in each training column, and the ways in which new rows plainly depart from it."""

from collections.abc import Sequence

import numpy as np

from udgcli.datasets.names import quoted
from udgcli.datasets.spellings import rename_advice
from udgcli.datasets.store import Column

# A bundle carries the profiles, so each figure sums up at least this many people.
FEWEST_PEOPLE = 10
ROWS_PROFILED = 100_000
SITES_COMPARED = 30
ENDS = (0.05, 0.95)
# By these factors in size: values that lie clear of the usual ones, and those that overlap them or are few.
CLEAR_FACTOR, OVERLAPPING_FACTOR = 1.5, 10
# A column that lacks more of its values than this at some training site is one that a model has learnt to do without.
OFTEN_UNKNOWN = 0.75
CHANCE = 0.01


def add_profiles(columns: Sequence[Column], cells: np.ndarray, sites: np.ndarray, groups: np.ndarray) -> None:
    """Fill in what is usual in each column. `sites` and `groups` number each row's."""
    lowest, highest = np.fmin.reduce(cells).tolist(), np.fmax.reduce(cells).tolist()
    if len(cells) > ROWS_PROFILED:
        rows = np.random.default_rng(0).choice(len(cells), ROWS_PROFILED, replace=False)
        cells, sites, groups = cells[rows], sites[rows], groups[rows]
    counts, (lows, highs) = _quantiles(cells, ENDS)
    sizes = np.bincount(sites)
    large = [site for site in np.argsort(-sizes)[:SITES_COMPARED] if sizes[site] >= FEWEST_PEOPLE]
    at_sites = [sites == site for site in large] or [np.ones(len(cells), bool)]
    unknown = np.max([np.isnan(cells[rows]).mean(0) for rows in at_sites], axis=0)
    varies = _varies_by_site(cells, at_sites)
    has_groups = len(np.unique(groups)) < len(groups)
    for place, column in enumerate(columns):
        values, share = cells[:, place], unknown[place]
        if column.kind == "category" and len(at_sites) > 1:
            share = max(np.mean(~np.isin(values[rows], values[~rows])) for rows in at_sites)
        column.unknown_share = float(np.ceil(10 * share) / 10)
        people = len(np.unique(groups[~np.isnan(values)])) if has_groups else counts[place]
        if column.kind == "category" or people < FEWEST_PEOPLE or not lowest[place] < highest[place]:
            continue
        column.varies_by_site = bool(varies[place])
        column.bounds = _rounded_outwards(lowest[place] + column.offset, highest[place] + column.offset)
        low, high = float(lows[place]) + column.offset, float(highs[place]) + column.offset
        if low < high:
            digits = 1 - int(np.floor(np.log10(high - low)))
            column.usual = [round(low, digits), round(high, digits)]
        if {lowest[place], highest[place]} <= {-1, 0, 1, 2}:
            column.is_binary = not np.any((values > lowest[place]) & (values < highest[place]))


def _varies_by_site(cells: np.ndarray, at_sites: list[np.ndarray]) -> np.ndarray:
    """For each column, whether some sites lie clear of each other or differ much in size."""
    lows, highs = np.stack([_quantiles(cells[rows], ENDS)[1] for rows in at_sites], axis=1)
    sizes = np.fmax(np.abs(lows), np.abs(highs))
    return (np.fmax.reduce(lows) > np.fmin.reduce(highs)) | (np.fmax.reduce(sizes) > 3 * np.fmin.reduce(sizes))


def _rounded_outwards(low: float, high: float) -> list[float]:
    """So coarsely that the ends give away nobody's value."""
    step = 2 ** np.ceil(np.log2(high - low)) / 2
    return [float(np.floor(low / step) * step), float(np.ceil(high / step) * step)]


def departures(
    columns: Sequence[Column], cells: np.ndarray, unseen: dict[str, tuple[list[str], int]], notices: list[str]
) -> dict[int, str]:
    """By place, the cause and the remedy for each column of new rows that is plainly not what it was in training.

    `unseen` has the categories that training lacked, and the number of their rows. Lesser departures get notices.
    """
    counts, (lows, highs) = _quantiles(cells, ENDS)
    found = {}
    for place, column in enumerate(columns):
        name, count = column.name, int(counts[place])
        low, high = float(lows[place]) + column.offset, float(highs[place]) + column.offset
        strangers, strange_rows = unseen.get(name, ([], 0))
        if strange_rows > count and _is_unlikely(column, strange_rows, 0.005):
            found[place] = (
                f"'{name}' holds mostly values that the model has not seen: {quoted(strangers, 5)}, where training had "
                f"{quoted(column.categories, 5)}. Map them with {rename_advice(name, strangers)}."
            )
        elif count + strange_rows <= 0.05 * len(cells) and _is_unlikely(column, len(cells), 0.3):
            found[place] = (
                f"'{name}' is empty in {len(cells) - count:,} of {len(cells):,} rows. Fill it in, or fit a model with "
                "it in `ignore_columns`."
            )
        elif strangers:
            notices.append(f"The model has not seen {quoted(strangers)} in '{name}', so it counts as missing.")
        elif count and column.is_binary and _is_recoded(column, cells[:, place]):
            found[place] = (
                f"'{name}' holds {low:g} and {high:g}, where training had {column.bounds[0]:g} and "
                f"{column.bounds[1]:g}. Map them with {rename_advice(name, {f'{low:g}', f'{high:g}'})}."
            )
        elif count and column.usual:
            start, end = column.usual
            digits = 12 if column.offset else 4
            ranges = (
                f"'{name}' runs from {low:.{digits}g} to {high:.{digits}g} ({start:.12g} to {end:.12g} in training)"
            )
            if _is_other_unit(column, low, high, count):
                found[place] = f"{ranges}, so it seems to be in another unit. Convert it."
            elif max(start - high, low - end) > (end - start) / count:
                notices.append(f"Warning: {ranges}. Check its unit.")
    return found


def _is_unlikely(column: Column, rows: int, least_share: float) -> bool:
    """Whether so many rows without a known value would be a surprise at a training site."""
    return column.unknown_share < OFTEN_UNKNOWN and max(column.unknown_share, least_share) ** rows < CHANCE


def _is_recoded(column: Column, values: np.ndarray) -> bool:
    """Whether a column of two values has two others, such as 1 and 2 for 0 and 1."""
    known = values[~np.isnan(values)]
    return not column.varies_by_site and len(np.unique(known)) <= 2 and np.isin(known, column.bounds).mean() < 0.9


def _is_other_unit(column: Column, low: float, high: float, count: int) -> bool:
    start, end = column.usual
    size, usual_size = max(abs(low), abs(high)), max(abs(start), abs(end))
    factor = max(size, usual_size) / max(min(size, usual_size), 1e-300)
    gap = max(start - high, low - end) / (end - start)
    if count < FEWEST_PEOPLE:
        is_outside = bool(column.bounds) and (high < column.bounds[0] or low > column.bounds[1])
        return is_outside and factor >= OVERLAPPING_FACTOR / 2 and not column.varies_by_site
    # Another unit changes the spread as it changes the size. A shift between sites leaves the spread much as it was.
    spread = (high - low) / (end - start)
    is_scaled = spread > 1.2 if size > usual_size else spread < 1 / 1.2
    if column.varies_by_site:
        return is_scaled and gap > 0 and factor >= OVERLAPPING_FACTOR and low < high
    if gap > 0:
        return factor >= CLEAR_FACTOR and (is_scaled or gap > 3)
    return is_scaled and factor >= OVERLAPPING_FACTOR and low < high


def plausible_values(column: Column, count: int, random: np.random.Generator) -> np.ndarray:
    """Stored cells as training might have had them."""
    if column.kind == "category":
        return random.integers(len(column.categories), size=count)
    if column.is_binary:
        return random.choice(column.bounds, count)
    low, high = column.usual or column.bounds or [0, 1]
    return random.uniform(low, high, count) - column.offset


def _quantiles(samples: np.ndarray, shares: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's count of values, and its quantiles (shares, columns). np.nanquantile loops over the columns."""
    counts = (~np.isnan(samples)).sum(0)
    places = np.outer(shares, np.maximum(counts - 1, 0))
    ordered = np.sort(samples, axis=0)
    below, above = (np.take_along_axis(ordered, end(places).astype(int), 0) for end in (np.floor, np.ceil))
    return counts, below * (1 - places % 1) + above * (places % 1)
