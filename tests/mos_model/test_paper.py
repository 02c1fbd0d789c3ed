from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torchvision.models.detection._utils import BoxCoder
from torchvision.ops import box_iou

from mos_model.checkpoint import load_checkpoint, load_model
from mos_model.config import LEAST_SCORE, MixtureConfig
from mos_model.errors import MosError
from mos_model.paper import SECOND_OVERLAP
from mos_model.regions import HEAD_CODING, decode, encode
from mos_model.submodules import decompose, run_submodules
from tests.small_model import PAPER, saved, small_model, small_paper_model

EXTENTS = torch.tensor([[96.0, 64], [50, 60]])
BOXES = [torch.tensor([[4.0, 4, 30, 60], [40, 10, 60, 50]]), torch.tensor([[10.0, 0, 30, 40]])]


@pytest.fixture
def scenes():
    return torch.randint(256, (2, 64, 96, 3), dtype=torch.uint8)


@pytest.fixture
def regions():
    return torch.randn(9, PAPER.map_width, 4, 4)


def alone(blocks, kept, x, domain):
    first = blocks[0]
    x = first(x, domain) if 0 in kept else first.shortcut.norm.layers[domain](first.shortcut.conv(x)).relu()
    for number in (1, 2):
        x = blocks[number](x, domain) if number in kept else x
    return x


def test_the_second_head_is_equations_2_to_4_on_res5(regions):
    head = small_paper_model().with_domain("site").embedder.head
    for name, parameter in head.named_parameters():
        if "gate.weight" in name or ".layers.1." in name:
            nn.init.normal_(parameter, std=3 if "gate" in name else 1)
    gates = head.mixture.router(regions.mean((2, 3)))
    assert gates[..., [1, 2, 5]].any(), "no route drops the first block"
    experts = torch.stack([alone(head.mixture.blocks, kept, regions, 1).mean((2, 3)) for kept in decompose(3)], 1)
    for mixed, own in zip(head.mix(regions, 1, None), gates, strict=True):
        assert_close(mixed, torch.cat([regions.mean((2, 3)), (own[..., None] * experts).sum(1)], 1))


def test_training_gives_each_block_one_batch_of_all_its_paths(regions):
    blocks = small_paper_model().embedder.head.mixture.blocks.train()
    outputs = run_submodules(blocks, regions, 0, {(0, 2): None, (2,): torch.arange(9) < 2})
    joined = blocks[2](torch.cat([blocks[0](regions, 0), blocks[0].dropped(regions, 0)[:2]]), 0)
    assert_close(torch.cat(list(outputs.values())), joined)


def test_a_domain_moves_only_its_own_statistics_in_the_second_head(regions):
    head = small_paper_model().with_domain("site").embedder.head.train()
    before = {name: tensor.clone() for name, tensor in head.state_dict().items()}
    head(regions, 1, None)
    moved = {name for name, tensor in head.state_dict().items() if not tensor.equal(before[name])}
    assert all(".layers.1." in name or name == "mixture.mean_gates" for name in moved)
    assert sum("blocks" in name and name.endswith("running_mean") for name in moved) == 10


def test_a_plain_head_has_one_vector_for_both_tasks(regions):
    said = small_paper_model(mixture=MixtureConfig(plain=True)).embedder.head(regions, 0, None)
    assert_close(said.vectors * said.detection.norm(dim=1, keepdim=True), said.detection)


@pytest.mark.parametrize("make", [small_model, small_paper_model])
def test_another_routing_keeps_the_weights(make):
    model = make()
    plain = model.with_mixture(MixtureConfig(plain=True))
    assert plain.embedder.routes(0) == 2 * ({(0, 1, 2): 1},)
    assert [len(task) for task in plain.with_mixture(MixtureConfig(top_k=3)).embedder.routes(0)] == [3, 3]
    assert_close(*({k: v for k, v in m.state_dict().items() if "gate" not in k} for m in (model, plain)))


def test_routing_by_task_alone_ignores_the_features():
    router = small_paper_model(mixture=MixtureConfig(task_only=True)).embedder.head.mixture.router
    nn.init.normal_(router.gate.weight)
    gates = router(torch.randn(4, PAPER.map_width))
    assert_close(gates, gates[:, :1].expand_as(gates))
    assert not torch.allclose(gates[0], gates[1])


def test_box_coding_is_faster_rcnn_s():
    boxes, references = BOXES[0], BOXES[0].flip(0)
    deltas = encode(boxes, references, HEAD_CODING)
    assert_close(deltas, BoxCoder((10, 10, 5, 5)).encode_single(boxes, references))
    assert_close(decode(deltas, references, HEAD_CODING, EXTENTS[0]), boxes)
    assert decode(torch.full((1, 4), 99.0), boxes[:1], HEAD_CODING, EXTENTS[0]).tolist() == [[0, 0, 96, 64]]


def test_a_head_reads_each_box_from_its_own_scene(scenes):
    model = small_paper_model()
    maps = model.maps(scenes)
    assert_close(model.second_head(maps, BOXES, 0).vectors[2:], model.second_head(maps[1:], BOXES[1:], 0).vectors)


@torch.no_grad()
def test_detections_are_confident_apart_and_inside_their_scenes(scenes):
    model = small_paper_model()
    model.first.classifier.bias[1] = 1
    for found, extent in zip(model.detect(model.maps(scenes), EXTENTS, 0), EXTENTS, strict=True):
        assert len(found.boxes) > 1
        assert (found.scores > LEAST_SCORE).all()
        assert (found.scores.diff() <= 0).all()
        assert (box_iou(found.boxes, found.boxes).triu(1) <= SECOND_OVERLAP).all()
        assert ((found.boxes >= 0) & (found.boxes <= extent.repeat(2))).all()
    model.first.classifier.bias[1] = -1
    assert [len(found.vectors) for found in model.detect(model.maps(scenes), EXTENTS, 0)] == [0, 0]


def test_a_checkpoint_comes_back_whole(tmp_path):
    model = small_paper_model(pooling="max").with_domain("site")
    loaded = load_model(saved(model, tmp_path / "model.safetensors"))
    assert (loaded.config, loaded.network) == (model.config, replace(PAPER, pooling="max"))
    assert_close(loaded.state_dict(), model.state_dict())
    with pytest.raises(MosError, match="preset paper"):
        load_checkpoint(tmp_path / "model.safetensors")
