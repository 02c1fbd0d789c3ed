import pytest
import torch

from mos_model.config import EmbedderConfig


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def small_embedder_config():
    return EmbedderConfig(crop_height=28, crop_width=14, patch=7, width=16, heads=2, trunk_blocks=1, dimensions=8)
