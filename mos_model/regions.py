"""Boxes as tensors, in an input's pixels: Faster R-CNN's coding, and RoIAlign on the trunk's map."""

import math

import torch
from torch import Tensor
from torchvision.ops import roi_align

STRIDE = 16
ANCHOR_CODING, HEAD_CODING = (1.0, 1.0), (10.0, 5.0)
"""What a delta's shift and its log size are multiplied by."""
LARGEST_LOG_GROWTH = math.log(1000 / 16)


def encode(boxes: Tensor, references: Tensor, coding: tuple[float, float]) -> Tensor:
    """The deltas, (n, 4), that move each reference onto its box."""
    (centres, sizes), (origins, units) = _centred(boxes), _centred(references)
    return torch.cat([coding[0] * (centres - origins) / units, coding[1] * (sizes / units).log()], 1)


def decode(deltas: Tensor, references: Tensor, coding: tuple[float, float], extent: Tensor) -> Tensor:
    """The moved references: inside `extent`, a width and a height, and at least a pixel each way."""
    origins, units = _centred(references)
    deltas = deltas.detach().float()
    centres = origins + units * deltas[:, :2] / coding[0]
    half = units * (deltas[:, 2:] / coding[1]).clamp(max=LARGEST_LOG_GROWTH).exp() / 2
    starts = torch.minimum((centres - half).clamp(min=0), extent - 1)
    return torch.cat([starts, torch.maximum(torch.minimum(centres + half, extent), starts + 1)], 1)


def align(maps: Tensor, boxes: list[Tensor], side: int) -> Tensor:
    """Each scene's boxes in turn, as (all boxes, channels, side, side)."""
    numbered = [torch.cat([torch.full_like(own[:, :1], scene), own], 1) for scene, own in enumerate(boxes)]
    return align_numbered(maps, torch.cat(numbered), side)


def align_numbered(maps: Tensor, rows: Tensor, side: int) -> Tensor:
    """Each row is a scene's number and a box."""
    return roi_align(maps.float(), rows, side, 1 / STRIDE, sampling_ratio=2).type_as(maps)


def _centred(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
