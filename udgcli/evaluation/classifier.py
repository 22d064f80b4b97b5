"""Version 0.1's import path of the linear probe."""

from udgcli.evaluation.probes import PROBE_WEIGHTS, LinearProbe

__all__ = ["PROBE_WEIGHTS", "LinearProbe"]
