"""The proposer's losses: task-aligned assignment (Feng et al. 2021), quality focal loss and GIoU."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_iou, generalized_box_iou_loss

CELLS_PER_PERSON = 10
SCORE_POWER, IOU_POWER = 0.5, 4.0
LEAST_REACH = 6.0
"""A person narrower than the finest stride still owns the cells within this many pixels of their centre."""
BOX_WEIGHT = 2.0


def _within(cells: Tensor, boxes: Tensor, reach: float = 0) -> Tensor:
    centres, halves = (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]) / 2
    return ((cells - centres[..., None, :]).abs() < halves.clamp(min=reach)[..., None, :]).all(-1)


def _stacked(rows: list[Tensor], like: Tensor) -> Tensor:
    """Each picture's boxes, padded with at least one empty box: it holds no cell and overlaps nothing."""
    return F.pad(pad_sequence(rows, batch_first=True), (0, 0, 0, 1)).to(like)


@torch.no_grad()
def assign(scores: Tensor, boxes: Tensor, cells: Tensor, people: Tensor) -> tuple[Tensor, Tensor]:
    """For each cell of each picture, its target score (zero for background) and its target box.

    A person takes the cells whose score and IoU are best together, and a contested cell goes to the higher IoU.
    The targets of a person's cells are scaled so that the best one equals their best IoU.
    """
    overlap = box_iou(people, boxes).nan_to_num() * _within(cells, people, LEAST_REACH)
    alignment = scores[:, None] ** SCORE_POWER * overlap**IOU_POWER
    best = alignment.topk(min(CELLS_PER_PERSON, len(cells))).indices
    taken = torch.zeros_like(overlap).scatter(2, best, 1)
    owner = (overlap * taken).argmax(1)
    taken *= torch.zeros_like(taken).scatter(1, owner[:, None], 1)
    alignment, overlap = alignment * taken, overlap * taken
    targets = alignment * overlap.amax(2, keepdim=True) / alignment.amax(2, keepdim=True).clamp(min=1e-30)
    return targets.amax(1), people.take_along_dim(owner[..., None], 1)


def dense_losses(
    logits: Tensor, boxes: Tensor, cells: Tensor, people: list[Tensor], ignored: list[Tensor]
) -> dict[str, Tensor]:
    """`logits` (n, cells) and `boxes` (n, cells, 4) against each picture's people. `cells` are centres, in pixels."""
    scores = logits.sigmoid()
    targets, target_boxes = assign(scores, boxes, cells, _stacked(people, boxes))
    positive = targets > 0
    counted = positive | ~_within(cells, _stacked(ignored, boxes)).any(1)
    total = targets.sum().clamp(min=1)
    focal = F.binary_cross_entropy_with_logits(logits, targets, reduction="none") * (scores - targets).square()
    misfit = generalized_box_iou_loss(boxes[positive], target_boxes[positive])
    return {
        "proposer_score": focal[counted].sum() / total,
        "proposer_box": BOX_WEIGHT * (misfit * targets[positive]).sum() / total,
    }
