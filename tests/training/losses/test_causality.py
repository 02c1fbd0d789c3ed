import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mos_model.config import ConvConfig
from mos_model.conv_embedder import ConvEmbedder
from mos_model.snr import SNR, Restitution
from tests.properties import quick, seeds
from training.losses.causality import causality_loss, dual_causality

POSITIVES, NEGATIVES = torch.tensor([1, 0, 3, 2]), torch.tensor([2, 3, 1, 1])


def distance(x, y):
    return (1 - x @ y / np.linalg.norm(x) / np.linalg.norm(y)) / 2


def softplus(x):
    return math.log(1 + math.exp(x))


def slow_loss(normalised, useful, rejected):
    """The paper's four terms, with the normalised maps' distances."""
    total = 0
    for a, (p, n) in enumerate(zip(POSITIVES, NEGATIVES, strict=True)):
        total += softplus(distance(useful[a], useful[p]) - distance(normalised[a], normalised[p]))
        total += softplus(distance(normalised[a], normalised[n]) - distance(useful[a], useful[n]))
        total += softplus(distance(normalised[a], normalised[p]) - distance(rejected[a], rejected[p]))
        total += softplus(distance(rejected[a], rejected[n]) - distance(normalised[a], normalised[n]))
    return total / len(POSITIVES)


@quick
@given(seeds, st.sampled_from([(0.1, 0.1, 0.5, 0.5), (0.1, 0.5, 0.5)]))
@torch.no_grad()
def test_the_loss_equals_the_papers_four_terms_over_the_stages(seed, weights):
    torch.manual_seed(seed)
    restitutions, wanted = [], 0
    for weight in weights:
        module, maps = SNR(16).double(), torch.randn(4, 16, 3, 2).double()
        module.shift.normal_()
        restitutions.append(module(maps)[1])
        normalised = torch.nn.functional.instance_norm(maps, weight=module.scale, bias=module.shift).mean((2, 3))
        wanted += weight * slow_loss(*(pooled.numpy() for pooled in (normalised, *restitutions[-1])))
    assert causality_loss(restitutions, POSITIVES, NEGATIVES).item() == pytest.approx(wanted)


def test_the_loss_alone_reaches_every_gate_and_the_stem_with_a_modest_gradient():
    torch.manual_seed(0)
    embedder = ConvEmbedder(ConvConfig("resnet18", 32, 16), 1)
    restitutions = embedder.features(torch.randint(256, (4, 32, 16, 3), dtype=torch.uint8), 0).restitutions
    causality_loss(restitutions, POSITIVES, NEGATIVES).backward()
    for name, parameter in [*embedder.styles.named_parameters(), *embedder.backbone.named_parameters()]:
        if name != "3.scale":  # the last module's scale changes its map, and not that map's mean
            assert 0 < parameter.grad.norm() < 100, name  # the normalised maps' distances would give millions


def test_the_loss_alone_teaches_a_gate_to_keep_identity_and_reject_style():
    torch.manual_seed(0)
    module, maps = SNR(32), 0.1 * torch.randn(4, 32, 3, 2)
    maps[:, :16] += torch.tensor([1.0, 1, -1, -1]).view(4, 1, 1, 1)  # as the people are
    maps[:, 16:] += torch.tensor([1.0, -1, 1, -1]).view(4, 1, 1, 1)  # as each anchor and its negative are
    optimiser = torch.optim.Adam(module.gate.parameters(), 0.05)
    for _ in range(60):
        optimiser.zero_grad()
        dual_causality(module(maps)[1], POSITIVES, torch.tensor([2, 3, 0, 1])).backward()
        optimiser.step()
    gates = module.gate(maps.mean((2, 3)))
    assert gates[:, :16].mean() > 0.9 > 0.1 > gates[:, 16:].mean()


def test_rows_without_identities_can_be_left_out():
    pooled = torch.randn(2, 6, 3)
    assert all(map(torch.equal, Restitution(*pooled).first(4), pooled[:, :4]))
