import numpy as np
import pytest
import torch

from export import exporter
from export.bundle import Bundle
from export.eager import eager_bundle
from export.trust import trust
from index import Index
from index.build import main as build
from mos_model.config import LEAST_SCORE
from tests.small_model import saved, small_paper_model
from tests.training.data.drawing import save
from tests.training.figures import figure, street

SCENE, BOXES = street([0, 1, 2], np.random.default_rng(0))
CROPS = [figure(person, np.random.default_rng(0)) for person in range(5)]


@pytest.fixture(scope="module")
@torch.no_grad()
def checkpoint(tmp_path_factory):
    """In the domain `site`, some routes drop the first block. The norms have met a scene, so that scores differ."""
    model = small_paper_model().with_domain("site").train()
    model.embedder.head.mixture.mean_gates[1] = torch.tensor([[0, 0.6, 0, 0, 0.3, 0, 0], [0, 0, 0, 0, 0.2, 0.7, 0]])
    for module in model.modules():
        module.momentum = 1
    maps, boxes = model.maps(torch.from_numpy(SCENE)[None]), [torch.from_numpy(BOXES)]
    model.first_head(maps, boxes)
    model.second_head(maps, boxes, 1, model.embedder.routes(1))
    model.first.classifier.bias[1] = 2
    return saved(model, tmp_path_factory.mktemp("run") / "model.safetensors")


@pytest.fixture(scope="module", params=["onnx", "torchscript"])
def folder(request, checkpoint):
    folder = checkpoint.parent / request.param
    exporter.export_bundle(checkpoint, folder, runtime=request.param)
    trust(folder)
    return folder


def test_a_bundle_finds_and_embeds_as_the_model_does(checkpoint, folder):
    bundle, eager = Bundle.open(folder, "cpu"), eager_bundle(checkpoint, "cpu")
    assert [set(gates) for gates in bundle.manifest.routes.values()] == [{"2", "1+3"}, {"1+3", "2+3"}]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mos_model.devices.half_precision", lambda _: None)
        (boxes, confidences), wanted = bundle.find_people(SCENE), eager.searchable(SCENE)
        np.testing.assert_allclose(bundle.embed(CROPS)[0], eager.embed(CROPS)[0], atol=1e-3)
    assert len(boxes) > 1
    np.testing.assert_allclose(boxes, wanted[0], atol=0.05)
    np.testing.assert_allclose(confidences, wanted[1], atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(wanted[2], axis=1), confidences, atol=1e-4)
    for shape in (1, 1), (3, 900), (700, 20):
        assert (bundle.find_people(np.zeros((*shape, 3), np.uint8))[1] > LEAST_SCORE).all()


def test_every_crop_finds_itself(folder, tmp_path):
    files = [save(tmp_path / f"gallery/{number}.png", crop) for number, crop in enumerate(CROPS)]
    options = tmp_path / "gallery", "--index", tmp_path / "index", "--model", folder, "--crops"
    assert build(list(map(str, options))) == 0
    index = Index(tmp_path / "index")
    assert [index.search(file)[0].path for file in files] == [file.name for file in files]


def test_a_query_is_embedded_where_it_is_in_its_scene(checkpoint):
    eager = eager_bundle(checkpoint, "cpu")
    large, small = (eager.embed_box(SCENE.repeat(n, 0).repeat(n, 1), n * BOXES[0]) for n in (2, 1))
    assert large @ small > 0.999 > small @ eager.embed_box(SCENE, BOXES[1])


def test_detections_that_differ_are_noticed():
    found = [np.array([[0.9, 0.8]]), np.array([[[0, 0, 9, 9], [9, 9, 20, 30.0]]])]
    assert exporter._same_detections(found, [column[:, ::-1] for column in found], 32)
    assert not exporter._same_detections(found, [found[0], found[1] + 1], 32)
    assert not exporter._same_detections(found, [column[:, :1] for column in found], 32)
