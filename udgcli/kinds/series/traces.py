"""A recording as a small picture, with one lane for each channel."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT, MARGIN = 240, 200, 4
# Drawn larger and then reduced, which smooths the lines.
ZOOM = 3
MOST_LANES = 12
DEVIATIONS_IN_A_LANE = 7
COLOURS, GREY = ("#0072B2", "#D55E00", "#009E73"), "#e4e7eb"


def draw_traces(recording: np.ndarray, reading: Mapping[str, Any]) -> np.ndarray:
    """uint8 (3, height, width). Each channel is drawn at its usual size and around its usual level, a grey line."""
    image = Image.new("RGB", (ZOOM * WIDTH, ZOOM * HEIGHT), "white")
    pen, lanes = ImageDraw.Draw(image), min(len(recording), MOST_LANES)
    length = np.flatnonzero(~np.isnan(recording).all(0)).max(initial=0) + 1
    across, lane_height = np.linspace(MARGIN, WIDTH - MARGIN, length), (HEIGHT - 2 * MARGIN) / lanes
    for lane, (values, level, spread) in enumerate(
        zip(recording, reading["levels"], reading["spreads"][:lanes], strict=False)
    ):
        middle = MARGIN + lane_height * (lane + 0.5)
        pen.line([0, ZOOM * middle, ZOOM * WIDTH, ZOOM * middle], GREY, ZOOM)
        if len(known := np.flatnonzero(~np.isnan(values))) == 0:
            continue
        heights = (values[:length] - level) / (DEVIATIONS_IN_A_LANE * spread)
        # A recording that lies far from the usual level stays in its lane.
        own_level = np.median(heights[known])
        down = middle - lane_height * (heights - own_level + np.tanh(3 * own_level) / 3).clip(-1, 1)
        for piece in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
            points = ZOOM * np.column_stack([across[piece], down[piece]])
            pen.line(points.ravel().tolist(), COLOURS[lane % len(COLOURS)], ZOOM + 1)
    return np.asarray(image.reduce(ZOOM)).transpose(2, 0, 1)
