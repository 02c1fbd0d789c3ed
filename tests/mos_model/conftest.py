import pytest
import torch

from tests.small_model import EMBEDDER


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def small_embedder_config():
    return EMBEDDER
