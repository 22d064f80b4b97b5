"""The numbers that the fixed features share with their twins in torch."""

import numpy as np

LARGEST_SCORE = 6.0

QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98], np.float32)
RELATIVE_FLOOR, FLOOR = 1e-3, 1e-6
"""Of a power: as a part of the channel's variance, and in units of its usual variance."""

TAPS, REACH = 9, 4
"""Of a MiniRocket kernel: in all, and on each side of the middle one."""
RESOLUTION, LARGEST_VALUE = 2**12, 2**17
"""A channel's usual deviation becomes the first number. Under the second, no kernel's sum passes 2**24."""
LARGEST_LEVEL = 8 * RESOLUTION
