from udgcli.methods.base import Method


class Control(Method):
    """`untrained` and `raw`: no head and no step, so the projection is the backbone's output."""
