"""Every method, one line each. Classes are named as text so that reading this needs no torch."""

from dataclasses import dataclass

from udgcli.common.errors import unknown
from udgcli.common.user_code import is_user_code


@dataclass(frozen=True)
class Entry:
    path: str
    """`module:Class` under udgcli.methods."""
    idea: str
    settings: tuple[str, ...] | None = None
    """The top-level keys that hold its options. By default they are the section with its own name."""
    uses_domains: bool = False
    trains: bool = True
    images_only: str = ""
    """Why it needs pixels."""

    @property
    def module(self) -> str:
        return f"udgcli.methods.{self.path.partition(':')[0]}"


_SCL = ("lambda1", "lambda2", "tau_s", "tau_d", "kernel")
_FOURIER = "it swaps the Fourier amplitudes of images"

# fmt: off
METHODS = {
    "scl": Entry("scl:Scl", "Semantic and domain heads, kept independent by HSIC", _SCL, uses_domains=True),
    "naive-scl": Entry("scl:NaiveScl", "SCL's network with the semantic loss alone", ("tau_s",)),
    "domclp": Entry("domclp:Domclp", "Contrast within each domain, prototypes and prototype mixup", uses_domains=True),
    "simclr": Entry("simclr:Simclr", "Two views of a sample against the rest of the batch"),
    "untrained": Entry("controls:Control", "Control: the backbone with no training step", (), trains=False),
    "moco": Entry("moco:Moco", "Negatives from a queue, made by a momentum encoder"),
    "byol": Entry("byol:Byol", "Predict a momentum encoder's output for the other view; no negatives"),
    "swav": Entry("swav:Swav", "Each view predicts the other's balanced cluster assignment"),
    "adco": Entry("adco:Adco", "Negatives are free vectors trained to raise the loss"),
    "darling": Entry("darling:Darling", "A bank for each domain, weighted by a domain predictor", uses_domains=True),
    "brad": Entry("brad:Brad", "Contrast each image with its edge-like bridge version", uses_domains=True,
                  images_only="it maps images to edge maps"),
    "dn2a": Entry("dn2a:Dn2a", "Checked nearest neighbours as extra positives", uses_domains=True),
    "simclr-bss": Entry("bss:SimclrBss", "SimCLR with one Fourier style for each view", images_only=_FOURIER),
    "swav-bss": Entry("bss:SwavBss", "SwAV with one Fourier style for each view", images_only=_FOURIER),
    "sagnet": Entry("sagnet:Sagnet", "Scramble style statistics; an adversary makes style useless"),
    "ssrl-md": Entry("ssrl_md:SsrlMd", "A domain adversary and within-domain mutual information", uses_domains=True),
    "ddm": Entry("ddm:Ddm", "A prefix carries the domain; a critic clears it from the rest", uses_domains=True),
    "raw": Entry("controls:Control", "Control: the input itself as features", (), trains=False),
}
# fmt: on
RAW = "raw"


def method_entry(name: str) -> Entry:
    if is_user_code(name):
        return Entry("base:Method", "Your own method", (), uses_domains=True)
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]
