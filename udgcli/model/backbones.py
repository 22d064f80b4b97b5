"""Leaving out a frozen backbone that adds nothing, since each costs the bundle much room and time."""

from dataclasses import replace

import numpy as np

from udgcli.model.held_out import HeldOut

LEAST_GAIN = 0.005
"""In Brier's loss, where it is about a quarter point of accuracy, or as a share of the absolute error."""
ENOUGH_LABELS = 200
"""Fewer cannot show that the most preferred backbone adds nothing."""


def without_idle_backbones(held_out: HeldOut) -> tuple[HeldOut, list[str]]:
    """The members that remain, and the backbones that were left out. The least preferred is the first to go."""
    backbones = {
        name: own[0].prepared.candidate.settings.backbone
        for name, own in held_out.members.items()
        if own[0].prepared.candidate.settings.freeze
    }
    preferred = list(dict.fromkeys(backbones.values()))
    left_out: list[str] = []
    for backbone in reversed(preferred):
        if len(preferred) - len(left_out) < 2:
            break
        if backbone == preferred[0] and len(held_out.rows) < ENOUGH_LABELS:
            break
        others = {name: own for name, own in held_out.members.items() if backbones.get(name) != backbone}
        without = replace(held_out, members=others)
        losses = _losses(held_out)
        gains = _losses(without) - losses
        least = LEAST_GAIN * (1 if held_out.problem.classes else losses.mean())
        if gains.mean() <= max(least, gains.std() / len(gains) ** 0.5):
            held_out = without
            left_out.append(backbone)
    return held_out, left_out


def _losses(held_out: HeldOut) -> np.ndarray:
    """Of each row, under weights that its own site had no say in: Brier's loss, or the absolute error."""
    if not held_out.problem.classes:
        return np.abs(held_out.answers - held_out.truth)
    is_right = held_out.truth[:, None] == np.arange(held_out.answers.shape[1])
    return np.square(np.exp(held_out.answers) - is_right).sum(1)
