"""The SNR presets through train, evaluate, export and an index, at a small size and on drawn data."""

import json

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from export import exporter
from export.bundle import Bundle
from export.graphs import graphs_of
from index import Index, build_index
from mos_model.checkpoint import load_checkpoint
from mos_model.compact import CompactModel
from mos_model.config import OSNET, SNR_PRESETS, ConvConfig, ModelConfig
from tests.small_model import PROPOSER, saved, small_model, small_snr_model
from tests.training.figures import call, changed, figure, write_crops
from training import compact, evaluate, loop, snr, train
from training.data.recognise import read_data
from training.objectives.generalising import adam, halving_rate


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    return write_crops(tmp_path_factory.mktemp("crops"), np.random.default_rng(0))


@pytest.fixture(scope="module")
def trained(crops, tmp_path_factory):
    folder = tmp_path_factory.mktemp("snr")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SNR_PRESETS, "osnet-snr", ConvConfig(OSNET, 32, 16))
        patch.setattr(compact, "STARTER", saved(small_model(), folder / "starter.safetensors"))
        assert call(train, "--preset", "osnet-snr", "--data", crops, "--out", folder / "run", "--steps", 20) == 0
    return folder / "run"


def test_a_preset_learns_people_and_keeps_the_starters_proposer(trained, crops, capsys):
    model = load_checkpoint(trained / "model.safetensors")
    assert not changed(model.proposer, small_model().proposer)
    assert (model.config.preset, set(model.activation_ranges)) == ("osnet-snr", {"embedder/source"})
    assert set(json.loads((trained / loop.METRICS_NAME).read_text())) == {"step", "identity", "triplet", "causality"}
    assert call(evaluate, crops, "--model", trained, "--json") == 0
    assert json.loads(capsys.readouterr().out)["mAP"] > 80


@pytest.mark.parametrize("runtime", ["onnx", "torchscript"])
def test_its_bundle_indexes_crops_and_finds_a_person(trained, crops, runtime, tmp_path):
    exporter.export_bundle(trained, tmp_path / "bundle", runtime=runtime)
    assert Bundle.open(tmp_path / "bundle").manifest.routes == {}
    build_index(crops / "bounding_box_test", tmp_path / "index", model=tmp_path / "bundle", crops=True)
    (hit,) = Index(tmp_path / "index").search(figure(2, np.random.default_rng(1)), top=1)
    assert hit.path.startswith("0003_")


@pytest.mark.parametrize("variant", ["in", "a-sn"])
@pytest.mark.parametrize("runtime", ["onnx", "torchscript"])
def test_the_baselines_norms_export(variant, runtime, tmp_path):
    model = CompactModel(ModelConfig("resnet18-snr", ("source",), PROPOSER, ConvConfig("resnet18", 64, 32, variant)))
    graph, path = graphs_of(model.requires_grad_(False), 0)["embedder"], tmp_path / "embedder"
    pixels = np.random.default_rng(0).integers(0, 256, (3, 64, 32, 3), np.uint8)
    exporter._write("embedder", graph, torch.from_numpy(pixels[:2]), path, runtime)
    vectors, _ = exporter.open_runner(path, runtime, "cpu", 0)(pixels)
    np.testing.assert_allclose(vectors, graph(torch.from_numpy(pixels))[0], atol=1e-4)


def test_the_causality_loss_changes_a_training_steps_gradient(crops):
    objective = snr.objective_of(small_snr_model().train(), read_data(crops), 8)
    losses = objective.losses(objective.draw(np.random.default_rng(0)), 0)
    weights = [module.gate[2].weight for module in objective.embedder.styles]
    whole = torch.autograd.grad(sum(losses.values()), weights, retain_graph=True)
    without = torch.autograd.grad(losses["identity"] + losses["triplet"], weights)
    assert not any(map(torch.equal, whole, without))


def test_the_default_is_the_supplements_recipe(crops):
    assert snr.objective_of(small_snr_model(), read_data(crops), None).full_steps() == 280 * 24 // 96
    rates = {0: 8e-6, 10: 4.04e-4, 20: 8e-4, 59: 8e-4, 60: 4e-4, 100: 2e-4, 279: 8e-4 / 64}
    assert {epoch: 8e-4 * halving_rate(3 * epoch, 3 * 280) for epoch in rates} == pytest.approx(rates)


def test_the_loops_optimiser_runs_the_recipes_groups_as_plain_adam():
    ours, plain = (torch.nn.Parameter(torch.tensor([2.0, -3.0])) for _ in range(2))
    optimisers = torch.optim.AdamW(adam([ours], 0.1), fused=True), torch.optim.Adam([plain], 0.1, weight_decay=5e-4)
    for parameter, optimiser in zip((ours, plain), optimisers, strict=True):
        parameter.grad = torch.tensor([-1e-4, 1e-4])
        optimiser.step()
    assert_close(ours, plain)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--variant ibn", "of an SNR preset"),
        ("--model MODEL --variant ibn", "a new model"),
        ("--model MODEL --preset compact", "of the preset osnet-snr"),
        ("--model MODEL --only proposer", "for the preset compact"),
        ("--preset osnet-snr --plain-head", "for the preset compact"),
    ],
)
def test_options_that_do_not_go_together_get_one_line(trained, crops, options, message, tmp_path, capsys):
    options = [trained if option == "MODEL" else option for option in options.split()]
    assert call(train, "--data", crops, "--out", tmp_path / "new", *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "new").exists()
