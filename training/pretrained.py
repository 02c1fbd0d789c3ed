"""Starting a model from its published backbones, which are downloaded on first use."""

import logging
import pickle
import re
from collections.abc import Iterable
from pathlib import Path

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from mos_model.config import OSNET
from mos_model.conv_embedder import ConvEmbedder
from mos_model.embedder import Embedder
from mos_model.errors import MosError
from mos_model.paper import PaperModel
from mos_model.proposer import Proposer

BLOCK_NAMES = {
    "norm1": "attention_norm.layers.0",
    "attn.qkv": "qkv",
    "attn.proj": "attention_out",
    "ls1.gamma": "attention_scale",
    "norm2": "mlp_norm.layers.0",
    "mlp.fc1": "mlp_in",
    "mlp.fc2": "mlp_out",
    "ls2.gamma": "mlp_scale",
}
RESNET_NAMES = {r"^conv1": "stem.0", r"^bn1": "stem.1"} | {rf"^layer{n + 1}": f"stages.{n}" for n in range(4)}
OSNET_NAMES = {
    r"^conv1": "stem",
    r"^conv2\.2\.0": "transitions.0",
    r"^conv3\.2\.0": "transitions.1",
    r"^conv5": "transitions.2",
    r"^fc": "head",
    **{rf"^conv{n + 2}": f"stages.{n}" for n in range(3)},
    r"conv2a": "streams.0.0",
    **{f"conv2{letter}": f"streams.{n}" for n, letter in enumerate("bcd", 1)},
    r"(streams\.\d\.\d)\.conv1": r"\1.0",
    r"(streams\.\d\.\d)\.conv2": r"\1.1",
    r"(streams\.\d\.\d)\.bn": r"\1.2",
    r"conv1": "narrow",
    r"conv3": "widen",
    r"downsample": "shortcut",
    r"\.(conv|fc1)\.": ".0.",
    r"\.bn\.": ".1.",
    r"\.fc2\.": ".2.",
}
"""From the names in Torchreid's files to ours: each pattern in turn."""
PAPER_NAMES = {
    r"^embedder\.trunk\.0\.0": "conv1",
    r"^embedder\.trunk\.0\.1": "bn1",
    r"^embedder\.trunk\.": "layer",
    r"^(first\.res5|embedder\.head\.mixture\.blocks)": "layer4",
    **{rf"{part}\.conv": f"conv{n}" for n, part in enumerate(("narrow", "spatial", "widen"), 1)},
    **{rf"{part}\.norm\.layers\.\d+": f"bn{n}" for n, part in enumerate(("narrow", "spatial", "widen"), 1)},
    r"shortcut\.conv": "downsample.0",
    r"shortcut\.norm\.layers\.\d+": "downsample.1",
}
"""From our names to ResNet's. Both heads, and every domain, start from the one res5."""
UNREADABLE = (OSError, SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, LookupError)
NOT_PUBLISHED = ("blend", "num_batches_tracked")

log = logging.getLogger(__name__)


def _download(name: str, **options: object) -> nn.Module:
    try:
        return timm.create_model(name, pretrained=True, **options)  # type: ignore[arg-type]
    except OSError as error:
        raise MosError(
            f"Cannot download timm/{name} from huggingface.co. Connect once, or start from a checkpoint with --model."
        ) from error


def start_proposer(proposer: Proposer) -> None:
    net = _download(proposer.config.backbone)
    ours = [proposer.stem[0], proposer.stem[1], proposer.stem[4], *proposer.stages]
    for module, name in zip(ours, ["conv1", "bn1", "layer1", "layer2", "layer3", "layer4"], strict=True):
        module.load_state_dict(net.get_submodule(name).state_dict())


@torch.no_grad()
def start_embedder(embedder: Embedder) -> None:
    """For a model with one domain."""
    config = embedder.config
    net = _download(config.backbone, img_size=(config.crop_height, config.crop_width))
    embedder.tokeniser.patch.load_state_dict(net.get_submodule("patch_embed.proj").state_dict())
    embedder.tokeniser.positions.copy_(net.get_parameter("pos_embed"))
    embedder.tokeniser.positions[:, :1] += net.get_parameter("cls_token")
    names = re.compile("|".join(map(re.escape, BLOCK_NAMES)))
    for number, block in enumerate([*embedder.trunk, *embedder.mixture.blocks]):
        weights = net.get_submodule(f"blocks.{number}").state_dict()
        block.load_state_dict({names.sub(lambda m: BLOCK_NAMES[m[0]], name): w for name, w in weights.items()})
    embedder.mixture.pool.get_submodule("norm.layers.0").load_state_dict(net.get_submodule("norm").state_dict())


def start_backbone(embedder: ConvEmbedder, file: Path | None) -> None:
    """From a `file` of weights, else from timm's. Layers that replace a batch norm take what they can of it."""
    config = embedder.config
    if config.network == OSNET and not file:
        log.info("OSNet starts from random weights. --weights takes a file of its authors' ImageNet weights.")
        return
    names = OSNET_NAMES if config.network == OSNET else RESNET_NAMES
    published = {_renamed(name, names): tensor for name, tensor in _published(config.backbone, file).items()}
    _copy(published, embedder.backbone.state_dict().items(), file, config.network)


def start_paper(model: PaperModel, file: Path | None) -> None:
    """The trunk and both copies of res5, from a `file` of ResNet-50's weights, else from timm's."""
    own = ((_renamed(name, PAPER_NAMES), tensor) for name, tensor in model.state_dict().items())
    resnet = [(name, tensor) for name, tensor in own if name.startswith(("conv1", "bn1", "layer"))]
    _copy(_published(model.network.backbone, file), resnet, file, "resnet50")


def _published(backbone: str, file: Path | None) -> dict[str, Tensor]:
    weights = _read(file) if file else _download(backbone).state_dict()
    return {name.removeprefix("module."): tensor for name, tensor in weights.items()}


def _renamed(name: str, names: dict[str, str]) -> str:
    for pattern, other in names.items():
        name = re.sub(pattern, other, name)
    return name


def _copy(published: dict[str, Tensor], own: Iterable[tuple[str, Tensor]], file: Path | None, network: str) -> None:
    wanted = [(name, tensor) for name, tensor in own if not name.endswith(NOT_PUBLISHED)]
    if any(getattr(published.get(name), "shape", None) != tensor.shape for name, tensor in wanted):
        raise MosError(f"{file} does not hold the weights of {network}. Name another file with --weights.")
    for name, tensor in wanted:
        tensor.copy_(published[name])


def _read(file: Path) -> dict[str, Tensor]:
    """Of a PyTorch file, only tensors and plain values are unpickled."""
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        stored = torch.load(file, "cpu", weights_only=True)
        return {str(name): tensor for name, tensor in stored.get("state_dict", stored).items()}
    except UNREADABLE as error:
        raise MosError(f"{file} is not a file of weights. Give --weights a .safetensors or .pth file.") from error
