import numpy as np
import pytest
import torch
from torch import nn

from export.bundle import Bundle
from tests.small_model import saved, small_model, small_paper_model
from tests.training.figures import write_streets
from training.losses import adversarial


class NoProposer(nn.Module):
    """The real one's weights would be most of what a run builds and saves."""

    def __init__(self, config):
        super().__init__()
        self.config, self.weight = config, nn.Parameter(torch.ones(1))


@pytest.fixture(scope="module", autouse=True)
def _small_parts():
    """Narrow discriminators, and a proposer that needs no training."""
    boxes = np.float32([[4, 8, 24, 48], [36, 8, 56, 48], [68, 8, 88, 48]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adversarial, "REGION_HIDDEN", 16)
        patch.setattr(adversarial, "MAP_HIDDEN", 16)
        patch.setattr("mos_model.compact.Proposer", NoProposer)
        patch.setattr(Bundle, "find_people", lambda *_: (boxes, np.float32([0.9, 0.8, 0.4])))
        yield


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Two sequences, and a model of each preset that is sure of whatever it finds."""
    folder = tmp_path_factory.mktemp("work")
    for seed, name in enumerate(("source", "site")):
        write_streets(folder / name, np.random.default_rng(seed), frames=4)
    paper, compact = small_paper_model(), small_model()
    paper.first.classifier.bias.data[1] = 9
    compact.embedder.embedding.length_norm.layers[0].bias.data[:] = 2
    saved(paper, folder / "paper.safetensors")
    saved(compact, folder / "compact.safetensors")
    return folder
