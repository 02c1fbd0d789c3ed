"""Starting a model from its published backbones, which are downloaded on first use."""

import re

import timm
import torch
from torch import nn

from mos_model.embedder import Embedder
from mos_model.errors import MosError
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
