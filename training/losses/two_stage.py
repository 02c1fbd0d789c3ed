"""The detection losses of the RPN and of DAPS's two heads."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import box_area, box_iou

from mos_model.mixture import Routes
from mos_model.paper import PaperModel
from mos_model.paper_heads import Embedded, Screened
from mos_model.regions import ANCHOR_CODING, HEAD_CODING, decode, encode
from mos_model.rpn import Proposals

BACKGROUND, NEITHER = -2, -3
ANCHORS, REGIONS = 256, 128
"""Sampled from each scene. At most half are people."""
ANCHOR_PERSON_IOU, ANCHOR_BACKGROUND_IOU, REGION_PERSON_IOU = 0.7, 0.3, 0.5
IGNORED_SHARE = 0.5
ANCHOR_BETA = 1 / 9
FIRST_BOX_WEIGHT = 10.0


class Truth(NamedTuple):
    """One scene's true or pseudo boxes, in the input's pixels."""

    boxes: Tensor
    labels: Tensor
    """For each box, whatever its regions are to inherit: an identity, a memory's row, or -1 for none."""
    ignored: Tensor
    """Boxes that count as neither person nor background."""


class Supervised(NamedTuple):
    losses: dict[str, Tensor]
    """With the weights that they have on the source."""
    embedded: Embedded
    """The second head's sampled regions."""
    labels: Tensor
    """For each of them, its box's label or `BACKGROUND`."""


class _Sample(NamedTuple):
    boxes: list[Tensor]
    labels: Tensor
    targets: Tensor
    """The deltas of those that are people."""


def detection_losses(
    model: PaperModel,
    maps: Tensor,
    proposals: Proposals,
    truths: list[Truth],
    domain: int,
    routes: Routes | None = None,
    regions: int = REGIONS,
) -> Supervised:
    """The second head samples from the boxes as the first has refined them."""
    losses = anchor_losses(proposals, truths)
    sample = _sample_regions(proposals.boxes, truths, regions)
    screened = model.first_head(maps, sample.boxes)
    losses["first_class"], first_box = _head_losses(screened, sample)
    losses["first_box"] = FIRST_BOX_WEIGHT * first_box

    moves = zip(screened.deltas.split([len(b) for b in sample.boxes]), sample.boxes, proposals.extents, strict=True)
    sample = _sample_regions([decode(d, boxes, HEAD_CODING, extent) for d, boxes, extent in moves], truths, regions)
    embedded = model.second_head(maps, sample.boxes, domain, routes)
    losses["second_class"], losses["second_box"] = _head_losses(embedded, sample)
    return Supervised(losses, embedded, sample.labels)


def anchor_losses(proposals: Proposals, truths: list[Truth]) -> dict[str, Tensor]:
    logits, is_person, errors = [], [], []
    for scene, truth in enumerate(truths):
        matches = match(proposals.anchors, truth, ANCHOR_PERSON_IOU, ANCHOR_BACKGROUND_IOU, keep_best=True)
        people, background = _draw(matches, ANCHORS)
        drawn = torch.cat([people, background])
        logits.append(proposals.logits[scene, drawn])
        is_person.append(matches[drawn] >= 0)
        targets = encode(truth.boxes[matches[people]], proposals.anchors[people], ANCHOR_CODING)
        errors.append(F.smooth_l1_loss(proposals.deltas[scene, people], targets, reduction="sum", beta=ANCHOR_BETA))
    return {
        "anchor_class": F.binary_cross_entropy_with_logits(torch.cat(logits), torch.cat(is_person).float()),
        "anchor_box": torch.stack(errors).sum() / sum(map(len, logits)),
    }


def match(boxes: Tensor, truth: Truth, person_iou: float, background_iou: float, keep_best: bool = False) -> Tensor:
    """For each box, the number of the true box that it shows, `BACKGROUND` or `NEITHER`.

    With `keep_best`, the boxes that fit a person best count as people, however poor the fit.
    """
    matches = torch.full((len(boxes),), BACKGROUND, device=boxes.device)
    if len(truth.boxes):
        overlaps = box_iou(truth.boxes, boxes)
        best, nearest = overlaps.max(0)
        shows = best >= person_iou
        if keep_best:
            shows |= ((overlaps == overlaps.amax(1, keepdim=True)) & (overlaps > 0)).any(0)
        matches = torch.where(shows, nearest, torch.where(best < background_iou, BACKGROUND, NEITHER))
    starts = torch.maximum(boxes[:, None, :2], truth.ignored[:, :2])
    shared = (torch.minimum(boxes[:, None, 2:], truth.ignored[:, 2:]) - starts).clamp(min=0).prod(2)
    ignored = (matches == BACKGROUND) & (shared > IGNORED_SHARE * box_area(boxes)[:, None]).any(1)
    heeded = matches.masked_fill(ignored, NEITHER)
    return heeded if (heeded != NEITHER).sum() > 1 else matches  # a batch norm needs two rows


def _draw(matches: Tensor, count: int) -> tuple[Tensor, Tensor]:
    shuffled = torch.randperm(len(matches), device=matches.device)
    people = shuffled[matches[shuffled] >= 0][: count // 2]
    return people, shuffled[matches[shuffled] == BACKGROUND][: count - len(people)]


def _sample_regions(candidates: list[Tensor], truths: list[Truth], count: int) -> _Sample:
    boxes, labels, targets = [], [], []
    for own, truth in zip(candidates, truths, strict=True):
        own = torch.cat([own, truth.boxes])
        matches = match(own, truth, REGION_PERSON_IOU, REGION_PERSON_IOU)
        people, background = _draw(matches, count)
        boxes.append(own[torch.cat([people, background])])
        labels += [truth.labels[matches[people]], matches[background]]
        targets.append(encode(truth.boxes[matches[people]], own[people], HEAD_CODING))
    return _Sample(boxes, torch.cat(labels), torch.cat(targets))


def _head_losses(said: Screened | Embedded, sample: _Sample) -> tuple[Tensor, Tensor]:
    is_person = sample.labels != BACKGROUND
    error = F.smooth_l1_loss(said.deltas[is_person], sample.targets, reduction="sum")
    return F.binary_cross_entropy_with_logits(said.logits, is_person.float()), error / len(is_person)
