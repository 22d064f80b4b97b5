"""The built-in methods' options. They lie apart from the methods, so that reading the settings needs no torch."""

from typing import Annotated, Literal

from pydantic import Field

from udgcli.settings.base import Count, Group, Positive, Share, SomeItems, Weight, Width

Memory = Annotated[float, Field(gt=0, le=1)]


class Contrastive(Group):
    temperature: Positive = 0.2
    """Temperature of the contrastive loss."""


class Momentum(Group):
    momentum_span: Memory = 0.05
    """Fraction of the run that the momentum encoder averages over: momentum = 1 - 1 / (span * steps)."""


class KeyedContrast(Momentum, Contrastive):
    head_norm: bool = True
    """BatchNorm in the head. The paper's has none, but without it a short run at the shared rate collapses."""


class SwavBase(Group):
    temperature: Positive = 0.1
    """Temperature of the predicted assignment."""
    prototypes: Annotated[int, Field(ge=2, le=100_000)] = 100
    """Learned prototypes, capped at a quarter of the training rows."""
    epsilon: Positive = 0.02
    """Sinkhorn's smoothing."""
    freeze: Share = 0.05
    """Fraction of the run for which the prototypes stay fixed."""


class AdversarialBankSettings(KeyedContrast):
    bank: Count = 1024
    """Adversarial negatives in a bank, capped at half the rows that fill it."""
    bank_temperature: Positive = 0.02
    """The temperature at which a bank ascends the loss."""
    bank_learning_rate: Positive = 3.0
    """A bank's step size."""


class StyleWindow(Group):
    min_ratio: Share = 0.02
    """The smallest side of the swapped frequency window, as a fraction of the image's."""
    max_ratio: Share = 1.0
    """The largest side of the swapped frequency window."""


class SclSettings(Group):
    title = "SCL (naive-scl reads tau_s alone)"

    lambda1: Weight = 1.0
    """Weight of the domain loss."""
    lambda2: Weight = 1.0
    """Weight of the HSIC term that separates the two heads."""
    tau_s: Positive = 0.2
    """Temperature of the semantic loss."""
    tau_d: Positive = 0.1
    """Temperature of the domain loss."""
    kernel: Literal["gaussian", "laplacian", "linear", "polynomial", "sigmoid"] = "gaussian"
    """HSIC's kernel: gaussian, laplacian, linear, polynomial or sigmoid."""


class DomclpSettings(Contrastive):
    clusters: SomeItems[Width] = [10, 20, 40]
    """Prototypes per domain, one clustering for each entry."""
    warmup: Share = 0.1
    """Fraction of the run before the prototype terms start."""
    cluster_steps: Count = 50
    """Cluster every epoch, or every few epochs so that at least this many steps lie between."""
    dcon_weight: Weight = 1.0
    """Weight of domain-wise contrast."""
    pcl_weight: Weight = 1.0
    """Weight of prototypical contrast."""
    pmix_weight: Weight = 1.0
    """Weight of prototype mixup."""
    pmix_form: Literal["l2", "cosine"] = "l2"
    """l2 (the paper) or cosine (the released code, which also keeps the larger fraction for the first image)."""
    mixup_alpha: Positive = 4.0
    """The mixing fraction is drawn from Beta(alpha, alpha)."""
    keep_anchor: bool = False
    """Leave each view's similarity to itself in L_dcon's denominator, as the released code does."""


class SimclrSettings(Contrastive):
    version: Annotated[int, Field(ge=1, le=2)] = 1
    """1 has a head of two layers, 2 a head of three."""


class MocoSettings(KeyedContrast):
    version: Annotated[int, Field(ge=1, le=2)] = 2
    """1 has a linear head, 2 an MLP."""
    queue: Count = 4096
    """Keys in the queue, capped at half the training rows."""


class ByolSettings(Momentum):
    momentum_span: Memory = 0.02
    """Fraction of the run that the momentum encoder averages over at first. Its momentum then rises to 1."""
    hidden: Width = 512
    """The hidden width of the projector and predictor."""


class SwavSettings(SwavBase):
    queue: Annotated[int, Field(ge=0, le=10_000_000)] = 512
    """Past embeddings that join Sinkhorn, capped at half the training rows. 0 turns the queue off."""
    queue_start: Share = 0.3
    """Fraction of the run before the queue starts to fill."""


class AdcoSettings(AdversarialBankSettings):
    symmetric: bool = False
    """Average the loss over both orders of the views."""


class DarlingSettings(AdversarialBankSettings):
    domain_weight: Weight = 1.0
    """Weight of the domain predictor's loss."""


class BradSettings(KeyedContrast):
    bridge: Literal["learned", "canny"] = "learned"
    """learned (a mapper for each domain, taught by Canny) or canny (fixed edges)."""
    warmup: Share = 0.3
    """Fraction of the run in which the teacher's edges are the bridge, while the mappers learn to draw them."""
    mapper_width: Annotated[int, Field(ge=1, le=256)] = 4
    """Channels in a mapper's first stage. The paper's HED has 64."""
    queue: Count = 1024
    """Keys in each domain's queue, capped at twice the mean domain's rows."""
    edge_weight: Weight = 1.0
    """Weight of the mappers' distance from the Canny teacher."""
    edge_error: Literal["squared", "absolute"] = "squared"
    """squared or absolute."""
    adversary_weight: Weight = 1.0
    """Weight of the terms that hide the domain in the bridge."""


class Dn2aSettings(Contrastive):
    temperature: Positive = 0.3
    """Temperature of the contrastive loss."""
    support: Count = 2048
    """Past embeddings searched for cross-domain neighbours, capped at the training rows."""
    neighbours: Annotated[int, Field(ge=1, le=1000)] = 1
    """k in both consistency checks."""
    neighbour_weight: Weight = 1.0
    """Weight of the neighbour term."""
    warmup: Share = 0.1
    """Fraction of the run before the neighbour term starts."""
    cross_domain_negatives: bool = True
    """Keep other domains' views among SimCLR's negatives."""


class SimclrBssSettings(StyleWindow, Contrastive):
    pass


class SwavBssSettings(StyleWindow, SwavBase):
    max_ratio: Share = 0.1
    """The largest side of the swapped frequency window."""


class SagnetSettings(Contrastive):
    adversary_weight: Weight = 0.1
    """Weight of the term that makes the style branch useless."""
    adversary_clip: Positive = 0.1
    """The largest norm of that term's gradient."""


class SsrlMdSettings(Contrastive):
    temperature: Positive = 0.3
    """Temperature of the contrastive loss."""
    pretext: Literal["simclr", "rotation"] = "simclr"
    """simclr, or rotation (images only)."""
    domain_weight: Weight = 0.1
    """Weight of the domain adversary."""
    information_weight: Weight = 0.1
    """Weight of the within-domain mutual information term."""


class DdmSettings(Contrastive):
    prefix: Count = 24
    """The number of leading features that carry the domain."""
    prefix_temperature: Positive = 0.5
    """Temperature of the prefix's loss."""
    prefix_weight: Weight = 0.5
    """Weight of the prefix's loss."""
    invariance_weight: Weight = 0.5
    """Weight of the Wasserstein term."""
    gradient_penalty: Weight = 10.0
    """Weight of the critic's gradient penalty."""
    critic_learning_rate: Positive = 0.005
    """The step size of the critic's Adam."""


class MethodSections(Group):
    """The sections of params.yaml, each under its method's name."""

    title = "Other methods"

    domclp: DomclpSettings = Field(default_factory=DomclpSettings)
    simclr: SimclrSettings = Field(default_factory=SimclrSettings)
    moco: MocoSettings = Field(default_factory=MocoSettings)
    byol: ByolSettings = Field(default_factory=ByolSettings)
    swav: SwavSettings = Field(default_factory=SwavSettings)
    adco: AdcoSettings = Field(default_factory=AdcoSettings)
    darling: DarlingSettings = Field(default_factory=DarlingSettings)
    brad: BradSettings = Field(default_factory=BradSettings)
    dn2a: Dn2aSettings = Field(default_factory=Dn2aSettings)
    simclr_bss: SimclrBssSettings = Field(default_factory=SimclrBssSettings, alias="simclr-bss")
    swav_bss: SwavBssSettings = Field(default_factory=SwavBssSettings, alias="swav-bss")
    sagnet: SagnetSettings = Field(default_factory=SagnetSettings)
    ssrl_md: SsrlMdSettings = Field(default_factory=SsrlMdSettings, alias="ssrl-md")
    ddm: DdmSettings = Field(default_factory=DdmSettings)
