"""Switchable normalisation (Luo et al., ICLR 2019), for the baseline A-SN."""

import torch
from torch import Tensor, nn

MOMENTUM, EPSILON = 0.1, 1e-5


class SwitchableNorm(nn.Module):
    """The mean and the variance are each a learned blend of the instance's, the layer's and the batch's.

    All else is named as in a batch norm, so that it starts from one's weights.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.blend = nn.Parameter(torch.zeros(2, 3))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, maps: Tensor) -> Tensor:
        """(n, channels, rows, columns)."""
        exact = maps.to(self.weight.dtype)
        variance, mean = torch.var_mean(exact, (2, 3), correction=0)
        layer_mean, layer_variance = _joined(mean, variance, 1)
        batch_mean, batch_variance = self.running_mean, self.running_var
        if self.training:
            batch_mean, batch_variance = _joined(mean, variance, 0)
            self.running_mean.lerp_(batch_mean.detach()[0], MOMENTUM)
            self.running_var.lerp_(batch_variance.detach()[0], MOMENTUM)
        of_mean, of_variance = self.blend.softmax(1)[0], self.blend.softmax(1)[1]
        mean = of_mean[0] * mean + of_mean[1] * layer_mean + of_mean[2] * batch_mean
        variance = of_variance[0] * variance + of_variance[1] * layer_variance + of_variance[2] * batch_variance
        gain = self.weight / (variance + EPSILON).sqrt()  # ONNX Runtime can fail to fuse the product with `rsqrt`
        return torch.addcmul((self.bias - gain * mean)[..., None, None], exact, gain[..., None, None]).type_as(maps)


def _joined(means: Tensor, variances: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """The mean and variance of equally large groups, taken together along an axis."""
    mean = means.mean(axis, keepdim=True)
    return mean, (variances + (means - mean).square()).mean(axis, keepdim=True)
