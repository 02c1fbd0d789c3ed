import timm
import torch
from timm.models.vision_transformer import VisionTransformer
from torch.testing import assert_close

from mos_model.config import EmbedderConfig, MixtureConfig
from mos_model.embedder import Embedder
from mos_model.proposer import Proposer
from tests.small_model import PROPOSER
from training import pretrained


@torch.no_grad()
def test_a_started_embedder_with_a_plain_head_is_its_backbone(monkeypatch):
    torch.manual_seed(0)
    net = VisionTransformer((28, 14), 7, embed_dim=16, depth=4, num_heads=2, init_values=1).eval()
    for parameter in net.parameters():
        parameter.normal_(std=0.3)
    monkeypatch.setattr(pretrained, "_download", lambda *_, **__: net)
    embedder = Embedder(EmbedderConfig("any", 28, 14, 7, 16, 2, 1, 8, MixtureConfig(plain=True)), 1).eval()
    pretrained.start_embedder(embedder)
    crops = torch.randint(0, 256, (3, 28, 14, 3), dtype=torch.uint8)
    tokens = net.forward_features(embedder.colour(crops))
    assert_close(embedder.mix(crops, 0, None)[1], torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1))


@torch.no_grad()
def test_a_started_proposer_has_its_backbones_features(monkeypatch):
    net, proposer = timm.create_model("resnet18", zero_init_last=False).eval(), Proposer(PROPOSER).eval()
    monkeypatch.setattr(pretrained, "_download", lambda *_: net)
    pretrained.start_proposer(proposer)
    pixels = torch.randn(1, 3, 32, 32)
    assert_close(torch.nn.Sequential(proposer.stem, *proposer.stages)(pixels), net.forward_features(pixels))
