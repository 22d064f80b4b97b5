"""Leaving out a frozen backbone that adds nothing, since each costs the bundle much room and time."""

from dataclasses import replace

import numpy as np

from udgcli.model.held_out import HeldOut


def without_idle_backbones(held_out: HeldOut) -> tuple[HeldOut, list[str]]:
    """The members that remain, and the backbones that were left out. The least preferred is the first to go."""
    backbones = {
        name: own[0].prepared.candidate.settings.backbone
        for name, own in held_out.members.items()
        if own[0].prepared.candidate.settings.freeze
    }
    preferred, left_out = list(dict.fromkeys(backbones.values())), []
    for backbone in reversed(preferred):
        if len(preferred) - len(left_out) < 2:
            break
        others = {name: own for name, own in held_out.members.items() if backbones.get(name) != backbone}
        without = replace(held_out, members=others)
        gains = _losses(without) - _losses(held_out)
        if gains.mean() <= gains.std() / len(gains) ** 0.5:
            held_out = without
            left_out.append(backbone)
    return held_out, left_out


def _losses(held_out: HeldOut) -> np.ndarray:
    """Of each row, under weights that its own site had no say in: Brier's loss, or the absolute error."""
    if not held_out.problem.classes:
        return np.abs(held_out.answers - held_out.truth)
    is_right = held_out.truth[:, None] == np.arange(held_out.answers.shape[1])
    return np.square(np.exp(held_out.answers) - is_right).sum(1)
