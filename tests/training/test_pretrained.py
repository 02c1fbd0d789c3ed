import pytest
import timm
import torch
from safetensors.torch import save_file
from timm.models.vision_transformer import VisionTransformer
from torch.testing import assert_close
from torchvision.models.resnet import Bottleneck, ResNet

from mos_model.config import OSNET, ConvConfig, EmbedderConfig, MixtureConfig
from mos_model.conv_embedder import ConvEmbedder
from mos_model.embedder import Embedder
from mos_model.errors import MosError
from mos_model.proposer import Proposer
from tests.small_model import PROPOSER, small_paper_model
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


@torch.no_grad()
def test_a_started_baseline_is_its_backbone_without_the_last_stride(monkeypatch):
    net = timm.create_model("resnet18", zero_init_last=False)
    net(torch.randn(2, 3, 64, 32))  # gives its batch norms statistics to carry over
    net.layer4[0].conv1.stride = net.layer4[0].downsample[0].stride = 1, 1
    monkeypatch.setattr(pretrained, "_download", lambda *_: net)
    embedder = ConvEmbedder(ConvConfig("resnet18", 32, 16, "baseline"), 1).eval()
    pretrained.start_backbone(embedder, None)
    crops = torch.randint(0, 256, (2, 32, 16, 3), dtype=torch.uint8)
    assert_close(embedder.stages(crops, 0)[-1], net.eval().forward_features(embedder.colour(crops)))


def torchreid_layers():
    """The names of OSNet's layers in its authors' files, in the order in which they run."""

    def normed(name):
        return [f"{name}.conv", f"{name}.bn"]

    lights = ["conv2a", *(f"conv2{letter}.{n}" for depth, letter in enumerate("bcd", 2) for n in range(depth))]
    block = [*normed("conv1"), *(f"{light}.{layer}" for light in lights for layer in ("conv1", "conv2", "bn"))]
    block += ["gate.fc1", "gate.fc2", *normed("conv3")]
    stage = [f"0.{name}" for name in block + normed("downsample")] + [f"1.{name}" for name in block]
    stages = [f"conv{n}.{name}" for n in (2, 3, 4) for name in stage]
    return [*normed("conv1"), *stages, *normed("conv2.2.0"), *normed("conv3.2.0"), *normed("conv5"), "fc.0", "fc.1"]


@pytest.mark.parametrize(("variant", "suffix"), [("snr", ".pth"), ("a-in", ".safetensors"), ("a-sn", ".pth")])
def test_osnet_starts_from_its_authors_file_whatever_its_norms(variant, suffix, tmp_path):
    wanted, started = (ConvEmbedder(ConvConfig(OSNET, variant=v), 1) for v in ("baseline", variant))
    layers = [layer for layer in wanted.backbone.modules() if hasattr(layer, "weight")]
    published = {
        f"module.{name}.{key}": tensor.random_(1000)
        for name, layer in zip(torchreid_layers(), layers, strict=True)
        for key, tensor in layer.state_dict().items()
    }
    file = tmp_path / f"osnet{suffix}"
    torch.save({"state_dict": published}, file) if suffix == ".pth" else save_file(published, file)
    pretrained.start_backbone(started, file)
    tensors = wanted.backbone.state_dict()
    for name, tensor in started.backbone.state_dict().items():
        if not name.endswith(("blend", "tracked")):
            assert torch.equal(tensor, tensors[name]), name


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("other.pth", lambda path: torch.save({"conv1.conv.weight": torch.zeros(3)}, path), "does not hold"),
        ("list.pth", lambda path: torch.save([1], path), "not a file of weights"),
        ("text.pth", lambda path: path.write_text("hello"), "not a file of weights"),
        ("empty.pth", lambda path: path.touch(), "not a file of weights"),
        ("text.safetensors", lambda path: path.write_text("hello"), "not a file of weights"),
        ("absent.safetensors", lambda path: None, "not a file of weights"),
    ],
)
def test_other_files_are_refused(name, write, message, tmp_path):
    write(tmp_path / name)
    with pytest.raises(MosError, match=message):
        pretrained.start_backbone(ConvEmbedder(ConvConfig(OSNET), 1), tmp_path / name)


@torch.no_grad()
def test_a_started_paper_model_is_its_backbone_along_either_head(monkeypatch):
    net = ResNet(Bottleneck, [1, 2, 1, 3])
    net(torch.randn(2, 3, 64, 32))
    monkeypatch.setattr(pretrained, "_download", lambda *_: net)
    model = small_paper_model(width=64, depths=(1, 2, 1))
    pretrained.start_paper(model, None)
    crops = torch.randint(0, 256, (1, 64, 32, 3), dtype=torch.uint8)
    wanted = torch.nn.Sequential(*list(net.eval().children())[:-2])(model.embedder.colour(crops))
    assert_close(model.embedder.stages(crops, 0)[-1], wanted)
    assert_close(model.first.res5(model.maps(crops)), wanted)
