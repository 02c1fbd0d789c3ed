import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mos_model.norm_aware import NormAwareEmbedding


def batch_norm(x, layer):
    return (x - x.mean(0)) / (x.var(0, correction=0) + layer.eps).sqrt() * layer.weight + layer.bias


@pytest.fixture
def embedding():
    embedding = NormAwareEmbedding(6, domains=2, detection_width=4)
    for parameter in embedding.parameters():
        nn.init.normal_(parameter)
    return embedding


@pytest.mark.parametrize("domain", [0, 1])
def test_the_person_logit_is_the_normalised_length(embedding, domain):
    mixture = torch.randn(9, 6)
    vectors = batch_norm(mixture @ embedding.detection_projection.weight.T, embedding.detection_norm.layers[domain])
    lengths = vectors.square().sum(1).sqrt()
    assert_close(embedding.person_logit(mixture, domain), batch_norm(lengths, embedding.length_norm.layers[domain]))


@pytest.mark.parametrize("domain", [0, 1])
def test_the_identity_is_the_normalised_mixture(embedding, domain):
    mixture = torch.randn(9, 6)
    assert_close(embedding.identity(mixture, domain), batch_norm(mixture, embedding.identity_norm.layers[domain]))
