import json
from dataclasses import asdict, replace

import pytest
import torch
from safetensors.torch import save_file

from mos_model.checkpoint import FORMAT_VERSION, HEADER_KEY, LARGE_MATRIX, load_checkpoint, save_checkpoint
from mos_model.compact import CompactModel
from mos_model.config import ModelConfig, ProposerConfig
from mos_model.errors import MosError


@pytest.fixture(scope="module")
def model(small_embedder_config):
    embedder = replace(small_embedder_config, width=128)  # wide enough to have a large matrix
    model = CompactModel(ModelConfig("compact", ("source", "café"), ProposerConfig(pyramid_width=4), embedder))
    model.activation_ranges = {"source": {"layer": [-1.0, 2.0, -3.0, 4.0]}}
    model.embedder.sample_features[0].normal_()
    return model


@pytest.fixture(scope="module")
def packed(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "int8.safetensors"
    save_checkpoint(model, path, int8=True)
    return path


def test_a_checkpoint_returns_the_same_model(model, tmp_path):
    save_checkpoint(model, tmp_path / "model.safetensors")
    loaded = load_checkpoint(tmp_path / "model.safetensors")
    assert (loaded.config, loaded.activation_ranges, loaded.training) == (model.config, model.activation_ranges, False)
    assert all(map(torch.equal, loaded.state_dict().values(), model.state_dict().values()))


def test_int8_is_a_quarter_of_the_size_and_within_half_a_step_per_channel(model, packed):
    loaded = load_checkpoint(packed).state_dict()
    assert packed.stat().st_size < 0.3 * sum(tensor.nbytes for tensor in loaded.values())
    for name, tensor in model.state_dict().items():
        if tensor.numel() < LARGE_MATRIX:
            assert torch.equal(loaded[name], tensor), name
        else:
            error, largest = (x.flatten(1).abs().amax(1) for x in (loaded[name] - tensor, tensor))
            assert (error <= 0.501 * largest / 127).all(), name


@pytest.mark.parametrize("length", [0, 100, -1])
def test_a_truncated_checkpoint_is_refused(packed, tmp_path, length):
    (tmp_path / "cut.safetensors").write_bytes(packed.read_bytes()[:length])
    with pytest.raises(MosError, match=r"cut\.safetensors is not a whole"):
        load_checkpoint(tmp_path / "cut.safetensors")


def write_with_header(path, header):
    save_file({"weight": torch.zeros(2)}, path, {HEADER_KEY: json.dumps(header)})


FOREIGN = {
    "missing": lambda path, config: None,
    "folder": lambda path, config: path.mkdir(),
    "pickle": lambda path, config: torch.save({"weight": torch.zeros(2)}, path),
    "no header": lambda path, config: save_file({"weight": torch.zeros(2)}, path),
    "another header": lambda path, config: save_file({"weight": torch.zeros(2)}, path, {"format": "pt"}),
    "another preset": lambda path, config: write_with_header(path, {"format": 1, "config": config | {"preset": "x"}}),
    "other weights": lambda path, config: write_with_header(path, {"format": 1, "config": config, "ranges": {}}),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_foreign_file_is_refused_in_one_line(model, tmp_path, kind):
    FOREIGN[kind](tmp_path / "other", asdict(model.config))
    with pytest.raises(MosError, match=r"\A.*other is not a whole .* Name another model\.\Z"):
        load_checkpoint(tmp_path / "other")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    write_with_header(tmp_path / "newer", {"format": FORMAT_VERSION + 1})
    with pytest.raises(MosError, match=f"format {FORMAT_VERSION + 1}.*Upgrade"):
        load_checkpoint(tmp_path / "newer")
