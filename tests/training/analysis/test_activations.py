from statistics import correlation, fmean

import numpy as np
import pytest
import torch

from tests.small_model import saved, small_model
from training.analysis import stages
from training.analysis.activations import CHANGES, activation_maps, restyle, steadiness
from training.data.augment import LUMA


def test_each_change_moves_the_crop_from_or_towards_what_lacks_its_quality():
    crop = np.random.default_rng(0).integers(80, 160, (8, 4, 3), np.uint8)
    grey = (crop @ LUMA)[..., None]
    without = {"contrast": grey.mean(), "brightness": 0.0, "saturation": grey}
    original, *changed = restyle(crop)
    assert original is crop
    for (quality, factor), picture in zip(CHANGES, changed, strict=True):
        assert picture == pytest.approx(without[quality] + factor * (crop - without[quality]), abs=1.5)


@pytest.mark.parametrize(("asked", "stage"), [(1, 1), (None, 2)])
def test_a_map_is_the_stages_length_over_channels_in_the_last_domain(tmp_path, monkeypatch, asked, stage):
    monkeypatch.setattr(stages, "BATCH", 4)
    model = small_model(("source", "site"))
    for block in model.embedder.mixture.blocks:
        block.mlp_norm.layers[1].bias.data.normal_(std=50)
    styled = [restyle(crop) for crop in np.random.default_rng(0).integers(0, 256, (2, 28, 14, 3), np.uint8)]
    found, maps = activation_maps(stages.Stages(saved(model, tmp_path / "m.safetensors"), "cpu"), styled, asked)
    assert (found, maps.shape) == (stage, (2, 7, 4, 2))
    for crop, style in np.ndindex(2, 7):
        (features,) = model.embedder.stages(torch.tensor(styled[crop][style])[None], 1)[stage - 1].detach().numpy()
        assert maps[crop, style] == pytest.approx(np.sqrt((features**2).sum(0) / (features**2).sum()), abs=1e-5)


def test_steadiness_is_the_mean_correlation_with_the_original():
    maps = np.random.default_rng(0).random((3, 7, 4, 2))
    expected = {
        quality: fmean(correlation(crop[0].ravel(), crop[style].ravel()) for crop in maps for style in styles)
        for quality, styles in {"contrast": (1, 2), "brightness": (3, 4), "saturation": (5, 6)}.items()
    }
    assert steadiness(maps) == pytest.approx(expected)
    assert set(steadiness(np.ones_like(maps)).values()) == {0}
