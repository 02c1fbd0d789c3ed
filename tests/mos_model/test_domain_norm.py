import torch
from torch import nn
from torch.testing import assert_close
from torchvision.transforms.functional import normalize, to_tensor

from mos_model.domain_norm import ColourNorm, PerDomain


def test_a_batch_reaches_only_its_own_domains_statistics_and_affine():
    norm, batch = PerDomain(lambda: nn.BatchNorm1d(3, momentum=1.0), 2), torch.randn(8, 3) + 5
    norm(batch, 1).sum().backward()
    other, own = norm.layers
    assert_close(own.running_mean, batch.mean(0))
    assert_close(own.bias.grad, torch.full((3,), 8.0))
    assert not other.running_mean.any()
    assert other.bias.grad is None


def test_colours_are_normalised_as_for_imagenet():
    picture = torch.randint(256, (5, 4, 3), dtype=torch.uint8)
    expected = normalize(to_tensor(picture.numpy()), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    assert_close(ColourNorm()(picture[None])[0], expected)
