"""A recording as a small picture, with one lane for each channel."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT, MARGIN = 240, 200, 4
# Drawn larger and then reduced, which smooths the lines.
ZOOM = 3
MOST_LANES = 12
DEVIATIONS_IN_A_LANE = 7
COLOURS = ("#0072B2", "#D55E00", "#009E73")


def draw_traces(recording: np.ndarray, spreads: Sequence[float]) -> np.ndarray:
    """uint8 (3, height, width). Each channel is centred, and drawn at its usual `spreads`, so that sizes compare."""
    image = Image.new("RGB", (ZOOM * WIDTH, ZOOM * HEIGHT), "white")
    pen, lanes = ImageDraw.Draw(image), min(len(recording), MOST_LANES)
    length = np.flatnonzero(~np.isnan(recording).all(0)).max(initial=0) + 1
    across, lane_height = np.linspace(MARGIN, WIDTH - MARGIN, length), (HEIGHT - 2 * MARGIN) / lanes
    for lane, (values, spread) in enumerate(zip(recording[:lanes], spreads, strict=False)):
        if len(known := np.flatnonzero(~np.isnan(values))) == 0:
            continue
        heights = (values[:length] - np.median(values[known])) / (DEVIATIONS_IN_A_LANE * spread)
        down = MARGIN + lane_height * (lane + 0.5 - heights.clip(-1, 1))
        for piece in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
            points = ZOOM * np.column_stack([across[piece], down[piece]])
            pen.line(points.ravel().tolist(), COLOURS[lane % len(COLOURS)], ZOOM + 1)
    return np.asarray(image.reduce(ZOOM)).transpose(2, 0, 1)
