"""The transformer parts of the `compact` embedder, in DINOv2's shape."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mos_model.config import EmbedderConfig
from mos_model.domain_norm import PerDomain


def _layer_norm(width: int, domains: int) -> PerDomain:
    return PerDomain(lambda: nn.LayerNorm(width, eps=1e-6), domains)


class Tokeniser(nn.Module):
    """(n, 3, height, width) to (n, 1 + patches, width), the class token first."""

    def __init__(self, config: EmbedderConfig) -> None:
        super().__init__()
        patches = (config.crop_height // config.patch) * (config.crop_width // config.patch)
        self.patch = nn.Conv2d(3, config.width, config.patch, config.patch)
        self.positions = nn.Parameter(0.02 * torch.randn(1, 1 + patches, config.width))

    def forward(self, crops: Tensor) -> Tensor:
        # The class token is a constant, so it is folded into the first position.
        return F.pad(self.patch(crops).flatten(2).transpose(1, 2), (0, 0, 1, 0)) + self.positions


class Block(nn.Module):
    def __init__(self, width: int, heads: int, domains: int) -> None:
        super().__init__()
        self.heads, self.width = heads, width
        self.attention_norm = _layer_norm(width, domains)
        self.qkv = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.attention_scale = nn.Parameter(torch.ones(width))
        self.mlp_norm = _layer_norm(width, domains)
        self.mlp_in = nn.Linear(width, 4 * width)
        self.mlp_out = nn.Linear(4 * width, width)
        self.mlp_scale = nn.Parameter(torch.ones(width))

    def forward(self, tokens: Tensor, domain: int) -> Tensor:
        qkv = self.qkv(self.attention_norm(tokens, domain))
        heads = qkv.view(-1, tokens.shape[1], 3, self.heads, self.width // self.heads)
        q, k, v = heads.permute(2, 0, 3, 1, 4).unbind(0)
        # Written out, because at 51 tokens the fused CPU kernel is several times slower to differentiate.
        attended = (q @ k.transpose(2, 3) * (self.width // self.heads) ** -0.5).softmax(-1) @ v
        tokens = tokens + self.attention_scale * self.attention_out(attended.transpose(1, 2).flatten(2))
        return tokens + self.mlp_scale * self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(tokens, domain))))


class TokenPool(nn.Module):
    """The class token joined to the mean patch token: (n, tokens, width) to (n, 2 * width)."""

    def __init__(self, width: int, domains: int) -> None:
        super().__init__()
        self.norm = _layer_norm(width, domains)

    def forward(self, tokens: Tensor, domain: int) -> Tensor:
        tokens = self.norm(tokens, domain)
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)
