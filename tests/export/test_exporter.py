import json
import shutil

import numpy as np
import onnx
import pytest
import torch

from export import cache, exporter
from export.__main__ import main
from export.bundle import Bundle
from export.eager import eager_bundle
from export.exporter import export_bundle
from export.manifest import MANIFEST_NAME, Manifest
from export.trust import trust
from mos_model.errors import MosError
from tests.faults import full_disk
from tests.small_model import saved, small_model

RUNTIMES = ["onnx", "torchscript"]
CROPS = np.random.default_rng(0).integers(0, 256, (19, 28, 14, 3), np.uint8)


@pytest.fixture(scope="module")
def model():
    """In the domain `site`, both tasks do without the head's second block."""
    model = small_model(("source", "site"))
    mixture = model.embedder.mixture
    mixture.mean_gates[1] = 0
    for task, gates in enumerate([{(0,): 0.6, (2,): 0.3}, {(0, 2): 0.5, (2,): 0.2}]):
        for kept, gate in gates.items():
            mixture.mean_gates[1, task, mixture.submodules.index(kept)] = gate
    with torch.no_grad():
        model.embedder.threshold[:] = 0
        mixture.blocks[1].mlp_in.bias.fill_(1.2345)
    return model.requires_grad_(False)


@pytest.fixture(scope="module")
def checkpoint(model, tmp_path_factory):
    return saved(model, tmp_path_factory.mktemp("run") / "model.safetensors")


@pytest.fixture(scope="module")
def bundles(checkpoint, tmp_path_factory):
    folders = {runtime: tmp_path_factory.mktemp(runtime) for runtime in RUNTIMES}
    for runtime, folder in folders.items():
        assert main([str(checkpoint.parent), "--out", str(folder), "--format", runtime]) == 0
        trust(folder)
    return folders


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_bundle_gives_the_models_vectors_in_any_batch(model, bundles, runtime):
    wanted = model.embedder(torch.from_numpy(CROPS), 1, model.embedder.mixture.routes(1))
    bundle = Bundle.open(bundles[runtime], "cpu")
    for count in (0, 1, 19):
        for got, eager in zip(bundle.embed(CROPS[:count]), wanted, strict=True):
            np.testing.assert_allclose(got, eager[:count], atol=1e-4)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_bundle_gives_the_models_boxes_at_any_size(model, bundles, runtime):
    scenes = np.random.default_rng(0).integers(0, 256, (2, 64, 96, 3), np.uint8)
    logits, boxes = model.proposer(torch.from_numpy(scenes))
    confidences, found = Bundle.open(bundles[runtime], "cpu").runner("proposer")(scenes)
    np.testing.assert_allclose(confidences, logits.sigmoid(), atol=1e-4)
    np.testing.assert_allclose(found, boxes, atol=1e-2)


def test_the_manifest_names_the_last_domain_and_its_routes(bundles):
    manifest = Manifest.read(bundles["onnx"])
    assert manifest.domain == "site"
    assert [set(gates) for gates in manifest.routes.values()] == [{"1", "3"}, {"1+3", "3"}]
    assert manifest.fingerprint == Manifest.read(bundles["torchscript"]).fingerprint


def test_the_router_and_an_unused_block_are_not_in_the_graphs(model, bundles):
    mixture = model.embedder.mixture
    graph = onnx.load(bundles["onnx"] / "embedder.onnx").graph
    constants = torch.jit.load(bundles["torchscript"] / "embedder.pt").code_with_constants[1].const_mapping.values()
    for weights in (
        [onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer],
        [tensor.numpy() for tensor in constants if torch.is_tensor(tensor)],
    ):
        held = {np.sort(weight, None).tobytes() for weight in weights}
        layers = mixture.blocks[0].mlp_in.bias, mixture.blocks[1].mlp_in.bias, mixture.router.gate.bias
        assert [np.sort(bias.numpy()).tobytes() in held for bias in layers] == [True, False, False]


def test_a_checkpoint_runs_unexported_as_its_bundle_does(checkpoint, bundles):
    exported, _ = Bundle.open(bundles["onnx"], "cpu").embed(CROPS)
    fixed, live = (eager_bundle(checkpoint, "cpu", live).embed(CROPS)[0] for live in (False, True))
    assert (fixed * exported).sum(1).min() > 0.999 > (live * exported).sum(1).min()


def test_an_export_that_disagrees_fails_and_keeps_the_earlier_bundle(checkpoint, bundles, tmp_path, monkeypatch):
    out = shutil.copytree(bundles["onnx"], tmp_path / "bundle")
    real = exporter.open_runner
    monkeypatch.setattr(exporter, "open_runner", lambda *a, **k: lambda x: [y + 0.1 for y in real(*a, **k)(x)])
    with pytest.raises(MosError, match="differ from the model's"):
        export_bundle(checkpoint, out, "source", "torchscript")
    assert Manifest.read(out) == Manifest.read(bundles["onnx"])
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_full_disk_gets_one_line_and_keeps_the_earlier_bundle(checkpoint, bundles, tmp_path, capsys, runtime):
    out = shutil.copytree(bundles["onnx"], tmp_path / "bundle")
    (tmp_path / ".bundle.scratch-of-a-killed-export").mkdir()
    with full_disk(10_000):
        assert main([str(checkpoint), "--out", str(out), "--format", runtime]) == 1
    assert capsys.readouterr().err == f"{out}: File too large.\n"
    assert Manifest.read(out) == Manifest.read(bundles["onnx"])
    assert list(tmp_path.iterdir()) == [out]


def test_mistakes_get_one_line(checkpoint, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    for arguments, message in [
        ([checkpoint, "--out", tmp_path], "new or empty folder"),
        ([checkpoint, "--out", tmp_path / "new", "--domain", "mall"], "Choose one of: source, site"),
        ([tmp_path / "notes.txt", "--out", tmp_path / "new"], "not a whole MoS Search checkpoint"),
        ([tmp_path, "--out", tmp_path / "new"], "holds no finished model"),
    ]:
        assert main(list(map(str, arguments))) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_newer_or_altered_bundle_is_refused(bundles, tmp_path):
    folder = shutil.copytree(bundles["onnx"], tmp_path / "bundle")
    (folder / "embedder.onnx").write_bytes(b"other")
    with pytest.raises(MosError, match="not the file that its manifest names"):
        Bundle.open(folder).embed(CROPS)
    manifest = json.loads((folder / MANIFEST_NAME).read_text())
    (folder / MANIFEST_NAME).write_text(json.dumps(manifest | {"format": 2}))
    with pytest.raises(MosError, match="format 2"):
        Bundle.open(folder)


def test_a_checkpoint_is_exported_into_the_cache_once(checkpoint, bundles, tmp_path, monkeypatch):
    monkeypatch.setenv("MOS_SEARCH_CACHE", str(tmp_path))
    folder = cache.bundle_folder(checkpoint)
    assert Manifest.read(folder).fingerprint == Manifest.read(bundles["onnx"]).fingerprint
    monkeypatch.delattr(cache.subprocess, "run")
    assert cache.bundle_folder(checkpoint.parent) == folder
