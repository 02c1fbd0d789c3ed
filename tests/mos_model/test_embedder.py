import pytest
import torch
from torch.testing import assert_close

from mos_model.embedder import Embedder


@pytest.fixture
def embedder(small_embedder_config):
    return Embedder(small_embedder_config, domains=2).eval()


@pytest.fixture
def crops():
    return torch.randint(256, (4, 28, 14, 3), dtype=torch.uint8)


def test_a_vector_has_unit_length_and_does_not_depend_on_its_batch(embedder, crops):
    vectors, margins = embedder(crops, 0, None)
    assert_close(vectors.norm(dim=1), torch.ones(4))
    assert_close(embedder(crops[2:3], 0, None), (vectors[2:3], margins[2:3]))


def test_a_new_models_fixed_routes_are_its_routers(embedder, crops):
    fixed = embedder.mix(crops, 0, embedder.mixture.routes(0))
    assert_close(fixed, embedder.mix(crops, 0, None), rtol=0, atol=0.01)


def test_each_domain_has_its_own_axes_and_threshold(embedder, crops):
    embedder.threshold.copy_(torch.tensor([0.0, 2.0]))
    embedder.axes[1] *= -1
    vectors, margins = embedder(crops, 0, None)
    assert_close(embedder(crops, 1, None), (-vectors, margins - 2))


def test_stages_are_the_patch_tokens_of_the_whole_head_laid_out_as_the_crop(embedder, crops):
    seen = []
    for block in embedder.mixture.blocks[1:]:
        block.register_forward_hook(lambda _, __, tokens: seen.append(tokens))
        block.mlp_norm.layers[1].bias.data.normal_()
    embedder.mix(crops, 1, ({(0, 1, 2): 1.0},))
    wanted = [tokens[:, 1:].reshape(4, 4, 2, 16).permute(0, 3, 1, 2) for tokens in seen]
    assert_close(embedder.stages(crops, 1), wanted)
