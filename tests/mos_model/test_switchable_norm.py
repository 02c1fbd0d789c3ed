import pytest
import torch
from torch.testing import assert_close

from mos_model.switchable_norm import SwitchableNorm


@pytest.mark.parametrize("training", [True, False])
@torch.no_grad()
def test_the_norm_equals_a_blend_of_three_statistics_written_out(training):
    norm, maps = SwitchableNorm(3).double().train(training), 2 * torch.randn(4, 3, 5, 2).double() + 1
    for tensor in norm.state_dict().values():
        tensor.uniform_(0.2, 2)
    running = norm.running_mean.clone(), norm.running_var.clone()
    got, (of_mean, of_variance) = norm(maps), norm.blend.softmax(1)
    for channel in range(3):
        batch = torch.stack([maps[:, channel].mean(), maps[:, channel].var(correction=0)])
        before = torch.stack([statistic[channel] for statistic in running])
        for crop in range(4):
            own = [torch.stack([x.mean(), x.var(correction=0)]) for x in (maps[crop, channel], maps[crop])]
            means, variances = torch.stack([*own, batch if training else before]).T
            normalised = (maps[crop, channel] - of_mean @ means) / (of_variance @ variances + 1e-5).sqrt()
            assert_close(got[crop, channel], norm.weight[channel] * normalised + norm.bias[channel])
        after = torch.stack([norm.running_mean[channel], norm.running_var[channel]])
        assert_close(after, 0.9 * before + 0.1 * batch if training else before)
