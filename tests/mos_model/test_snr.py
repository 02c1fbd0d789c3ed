import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mos_model.snr import SNR
from tests.properties import quick, seeds

CHANNELS = 32


def random_module(seed):
    torch.manual_seed(seed)
    module = SNR(CHANNELS).double()
    for parameter in module.parameters():
        parameter.data.normal_(std=0.7)
    return module


def slow_snr(module, crop):
    """One crop's useful and rejected maps, built in full."""
    normalised = torch.stack(
        [
            scale * (channel - channel.mean()) / ((channel - channel.mean()).square().mean() + 1e-5).sqrt() + shift
            for channel, scale, shift in zip(crop, module.scale, module.shift, strict=True)
        ]
    )
    residual = crop - normalised
    first, _, second, _ = module.gate
    hidden = (first.weight @ torch.stack([channel.mean() for channel in residual]) + first.bias).clamp(min=0)
    gate = 1 / (1 + (-second.weight @ hidden - second.bias).exp())
    return [
        normalised + torch.stack([share * channel for share, channel in zip(shares, residual, strict=True)])
        for shares in (gate, 1 - gate)
    ]


@quick
@given(seeds, st.sampled_from([(4, 3), (7,)]))
def test_the_module_and_its_gradients_equal_the_maps_built_in_full(seed, positions):
    module = random_module(seed)
    maps = (3 * torch.randn(2, CHANNELS, *positions) + 1).double().requires_grad_()
    useful, rejected = map(torch.stack, zip(*(slow_snr(module, crop) for crop in maps), strict=True))
    wanted = useful, useful.flatten(2).mean(2), rejected.flatten(2).mean(2)
    restored, restitution = module(maps)
    assert_close((restored, *restitution), wanted)
    inputs, weights = [maps, *module.parameters()], [torch.randn_like(output) for output in wanted]
    assert_close(*(torch.autograd.grad(outputs, inputs, weights) for outputs in [(restored, *restitution), wanted]))


def test_a_shut_gate_removes_each_channels_gain_and_offset_and_an_open_one_nothing():
    module, maps = random_module(0), torch.randn(2, CHANNELS, 8, 8).double()
    restyled = maps * (1 + torch.rand(2, CHANNELS, 1, 1)) + torch.randn(2, CHANNELS, 1, 1)
    module.gate[2].bias.data.fill_(-1e3)
    assert_close(module(restyled)[0], module(maps)[0], rtol=0, atol=1e-3)
    module.gate[2].bias.data.fill_(1e3)
    assert_close(module(restyled)[0], restyled)


def test_a_dead_channel_in_half_precision_stays_finite():
    module, maps = SNR(CHANNELS), torch.randn(2, CHANNELS, 4, 2).bfloat16()
    maps[:, 0] = 0
    with torch.autocast("cpu", torch.bfloat16):
        restored, restitution = module(maps.requires_grad_())
    restored.sum().backward()
    assert (restored.dtype, restitution.useful.dtype) == (torch.bfloat16, torch.float32)
    assert maps.grad.isfinite().all()
    np.testing.assert_allclose(restored.detach().float(), module(maps.float())[0].detach(), atol=0.03)
