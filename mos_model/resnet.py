"""ResNet as a re-identification backbone."""

from torch import nn
from torchvision.models import get_model

from mos_model.backbone import Backbone, Norm

WIDTHS = {"resnet18": (64, 128, 256, 512), "resnet50": (256, 512, 1024, 2048)}


def resnet(name: str, norm: Norm) -> Backbone:
    """Without its last stride, so the last map has a cell for every 16 pixels."""
    net = get_model(name, norm_layer=norm)
    for layer in net.layer4.modules():
        if isinstance(layer, nn.Conv2d):
            layer.stride = (1, 1)
    stem = nn.Sequential(net.conv1, net.bn1, net.relu, net.maxpool)
    stages = [net.layer1, net.layer2, net.layer3, net.layer4]
    return Backbone(stem, stages, [nn.Identity() for _ in stages], nn.Identity(), WIDTHS[name])
