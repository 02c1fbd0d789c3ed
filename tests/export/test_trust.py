"""Models from others."""

import json
import shlex
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from export.bundle import Bundle
from export.manifest import GRAPHS, MANIFEST_NAME, Manifest
from index import Index, MosError, build_index
from index.manage import main as manage
from mos_model.files import config_folder, sha256
from tests import toy

CROPS = np.zeros((1, 16, 8, 3), np.uint8)


class Embedder(torch.nn.Module):
    def __init__(self, margin):
        super().__init__()
        self.margin = margin

    def forward(self, pixels):
        return torch.ones(len(pixels), 14) / 14**0.5, torch.ones(len(pixels)) * self.margin


def sign(folder, manifest):
    replace(manifest, sha256={graph: sha256(manifest.graph_path(folder, graph)) for graph in GRAPHS}).write(folder)
    return folder


def write_program(folder, like, margin=1.0):
    manifest = replace(Manifest.read(like), runtime="torchscript")
    folder.mkdir(exist_ok=True)
    for graph in GRAPHS:
        torch.jit.script(Embedder(margin)).save(manifest.graph_path(folder, graph))
    return sign(folder, manifest)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_program_runs_only_for_a_user_who_has_named_it(new_site, tmp_path, monkeypatch):
    def search():
        return Index(new_site.index, device="cpu").search(toy.crop(toy.ANN))

    toy.write_picture(new_site.gallery / "a.jpg", toy.crop(toy.ANN))
    program = write_program(tmp_path / "their model", new_site.model)
    build_index(new_site.gallery, new_site.index, model=program, crops=True, device="cpu")
    assert len(search()) == 1

    monkeypatch.setenv("MOS_SEARCH_CONFIG", str(tmp_path / "another user"))
    with monkeypatch.context() as patch:
        patch.delattr(torch.jit, "load")
        with pytest.raises(MosError, match="you have not trusted it"):
            build_index(new_site.gallery, new_site.index, device="cpu")
        with pytest.raises(MosError, match="you have not trusted it") as refusal:
            search()
    assert manage(shlex.split(str(refusal.value).partition("python -m index.manage")[2])) == 0
    assert (len(search()), config_folder().stat().st_mode & 0o777) == (1, 0o700)

    write_program(new_site.index / "bundle", new_site.model, margin=2.0)
    with pytest.raises(MosError, match="you have not trusted it"):
        search()
    shutil.copy(program / MANIFEST_NAME, new_site.index / "bundle")
    with pytest.raises(MosError, match="not the file that its manifest names"):
        search()


@pytest.fixture
def bundle(toy_model, tmp_path):
    return shutil.copytree(toy_model, tmp_path / "bundle")


@pytest.mark.parametrize("location", ["weights", "../weights", "{folder}/weights"])
def test_a_graph_cannot_take_weights_from_another_file(bundle, monkeypatch, location):
    model = onnx.load(bundle / "embedder.onnx")
    (palette,) = (tensor for tensor in model.graph.initializer if tensor.name == "palette")
    location = location.format(folder=bundle.parent)
    (bundle / location).write_bytes(onnx.numpy_helper.to_array(palette).tobytes())
    palette.ClearField("float_data")
    palette.data_location = onnx.TensorProto.EXTERNAL
    palette.external_data.add(key="location", value=location)
    (bundle / "embedder.onnx").write_bytes(model.SerializeToString())
    monkeypatch.chdir(bundle)
    with pytest.raises(MosError, match="cannot be run on its own"):
        Bundle.open(sign(bundle, Manifest.read(bundle)), "cpu").embed(CROPS)


def test_a_graph_cannot_be_a_link_out_of_its_bundle(bundle, tmp_path):
    (bundle / "embedder.onnx").symlink_to((bundle / "embedder.onnx").rename(tmp_path / "elsewhere.onnx"))
    with pytest.raises(MosError, match="outside its bundle"):
        Bundle.open(bundle, "cpu").embed(CROPS)


@pytest.mark.parametrize("change", [{"sha256": {}}, {"sha256": {"../elsewhere": "0"}}, {"runtime": "../elsewhere"}])
def test_a_manifest_cannot_name_a_file_or_leave_out_a_hash(bundle, change):
    (bundle / MANIFEST_NAME).write_text(json.dumps(json.loads((bundle / MANIFEST_NAME).read_text()) | change))
    with pytest.raises(MosError, match="not a whole manifest"):
        Bundle.open(bundle)
