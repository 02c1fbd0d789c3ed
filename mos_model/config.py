"""What a checkpoint must know besides its weights."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from mos_model.errors import MosError

SOURCE = "source"
COMPACT, PAPER = "compact", "paper"
LEAST_SCORE = 0.5
"""Of a detection by the `paper` preset."""
OSNET = "osnet_x1_0"
FEATURE_WIDTHS = {"resnet18": 512, "resnet50": 2048, OSNET: 512}

Variant = Literal["snr", "baseline", "in", "ibn", "a-in", "a-sn"]
"""SNR, and the five baselines of its supplement's Table 2."""
Pooling = Literal["mean", "max"]


@dataclass(frozen=True)
class MixtureConfig:
    blocks: int = 3
    top_k: int = 2
    task_width: int = 16
    plain: bool = False
    """Use the whole head as the only submodule: the baseline that MoS is compared with."""
    task_only: bool = False
    """The router sees the task and not the features, so it cannot tell domains apart."""

    def __post_init__(self) -> None:
        if not 1 <= self.top_k < 2**self.blocks:
            raise ValueError(f"top_k must be from 1 to {2**self.blocks - 1}")


@dataclass(frozen=True)
class EmbedderConfig:
    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    crop_height: int = 140
    crop_width: int = 70
    patch: int = 14
    width: int = 384
    heads: int = 6
    trunk_blocks: int = 9
    dimensions: int = 256
    mixture: MixtureConfig = field(default_factory=MixtureConfig)

    def __post_init__(self) -> None:
        if self.crop_height % self.patch or self.crop_width % self.patch:
            raise ValueError("the crop's sides must be multiples of the patch")
        if self.dimensions > 2 * self.width:
            raise ValueError("the vector cannot be wider than the pooled features")


@dataclass(frozen=True)
class ConvConfig:
    backbone: str
    """A network's name and, after a dot, the tag of its published weights."""
    crop_height: int = 256
    crop_width: int = 128
    variant: Variant = "snr"

    def __post_init__(self) -> None:
        if self.network not in FEATURE_WIDTHS or self.variant not in get_args(Variant):
            raise ValueError(f"unknown backbone {self.backbone!r} or variant {self.variant!r}")

    @property
    def network(self) -> str:
        return self.backbone.partition(".")[0]

    @property
    def dimensions(self) -> int:
        return FEATURE_WIDTHS[self.network]


@dataclass(frozen=True)
class PaperConfig:
    backbone: str = "resnet50.tv_in1k"
    size: int = 900
    """A scene's shorter side, unless its longer would then pass 5/3 of this."""
    proposals: int = 300
    """For each scene, outside training."""
    region_side: int = 14
    """Of RoIAlign's output."""
    pooling: Pooling = "mean"
    """In the second head. MoS takes the mean, and DAPS the maximum."""
    width: int = 64
    depths: tuple[int, ...] = (3, 4, 6)
    """The stem's channels, and the bottlenecks of res2 to res4."""
    dimensions: int = 256
    mixture: MixtureConfig = field(default_factory=MixtureConfig)

    def __post_init__(self) -> None:
        if self.pooling not in get_args(Pooling) or min(self.size, self.proposals, self.region_side) < 1:
            raise ValueError("the pooling or a size is not possible")

    @property
    def map_width(self) -> int:
        return 16 * self.width

    @property
    def crop_height(self) -> int:
        """About that of a person in a scene of this size, in whole cells of the map: 256 at 900."""
        return 16 * max(self.size // 56, 6)

    @property
    def crop_width(self) -> int:
        return 16 * (self.crop_height // 40 + 1)


AnyEmbedderConfig = EmbedderConfig | ConvConfig | PaperConfig
SNR_PRESETS = {
    "resnet50-snr": ConvConfig("resnet50.a1_in1k"),
    "osnet-snr": ConvConfig(OSNET),
    "resnet18-snr": ConvConfig("resnet18.a1_in1k", 128, 64),
}
PRESETS = (COMPACT, PAPER, *SNR_PRESETS)


@dataclass(frozen=True)
class ProposerConfig:
    backbone: str = "resnet18.a1_in1k"
    pyramid_width: int = 64
    window: int = 256
    """The side of a training picture, and so the tallest person that one pass can find, in input pixels."""


@dataclass(frozen=True)
class ModelConfig:
    preset: str = COMPACT
    domains: tuple[str, ...] = (SOURCE,)
    """In the order in which the model met them."""
    proposer: ProposerConfig | None = field(default_factory=ProposerConfig)
    """None for `paper`, which is one network."""
    embedder: AnyEmbedderConfig = field(default_factory=EmbedderConfig)

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise ValueError(f"unknown preset {self.preset!r}")
        if not self.domains or len(set(self.domains)) < len(self.domains):
            raise ValueError("domains must be one or more different names")

    def domain_number(self, name: str | None) -> int:
        """None stands for the domain last adapted to."""
        if name is not None and name not in self.domains:
            raise MosError(f"The model has no domain {name!r}. Choose one of: {', '.join(self.domains)}.")
        return len(self.domains) - 1 if name is None else self.domains.index(name)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "ModelConfig":
        fields = stored["embedder"]
        embedder: AnyEmbedderConfig
        if stored["preset"] in SNR_PRESETS:
            embedder = ConvConfig(**fields)
        elif stored["preset"] == PAPER:
            nested = {"mixture": MixtureConfig(**fields["mixture"]), "depths": tuple(fields["depths"])}
            return cls(PAPER, tuple(stored["domains"]), None, PaperConfig(**fields | nested))
        else:
            embedder = EmbedderConfig(**fields | {"mixture": MixtureConfig(**fields["mixture"])})
        return cls(stored["preset"], tuple(stored["domains"]), ProposerConfig(**stored["proposer"]), embedder)
