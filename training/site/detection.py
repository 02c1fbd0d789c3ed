"""What footage teaches the detection mixture: what moves is a person, and what stays unchanged for hours is not."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mos_model import boxes
from mos_model.embedder import ACCEPT_ALL, Embedder
from training.calibration import PEOPLE_REJECTED
from training.site.sample import Crops

SAME_PLACE, SAME_LOOK = 0.8, 0.85
"""An IoU and a cosine."""
FIXED_FOR_S, SLOT_S, FEWEST_SLOTS, PRESENT_SHARE = 2 * 3600, 1200, 4, 0.75
"""A fixture is in that share of the slots, within its time, in which its camera saw anything."""
CLEAR_MARGIN = 2.0
STEPS, RATE = 150, 0.01


def find_fixtures(vectors: np.ndarray, crops: Crops) -> np.ndarray:
    """A mask of the crops of things that kept their place and their look for hours."""
    fixed = np.zeros(len(crops), bool)
    for camera in np.unique(crops.cameras[crops.dated]):
        own = crops.dated & (crops.cameras == camera)
        watched, still = np.unique(crops.times[own] // SLOT_S), np.flatnonzero(own & ~crops.moving)
        if len(watched) < FEWEST_SLOTS:
            continue
        places, waiting = crops.boxes[still], np.ones(len(still), bool)
        for place, row in enumerate(still):
            if not waiting[place]:
                continue
            there = np.flatnonzero(boxes.iou(places[place, None], places)[0] >= SAME_PLACE)
            there = there[vectors[still[there]] @ vectors[row] >= SAME_LOOK]
            waiting[there] = False
            if len(times := crops.times[still[there]]) and np.ptp(times) >= FIXED_FOR_S:
                slots = np.unique(times // SLOT_S)
                chances = np.count_nonzero((watched >= slots[0]) & (watched <= slots[-1]))
                fixed[still[there]] |= len(slots) >= max(FEWEST_SLOTS, PRESENT_SHARE * chances)
    return crops.of_appearance(fixed)


def wanted_margins(old: np.ndarray, moving: np.ndarray, fixtures: np.ndarray) -> np.ndarray:
    """Whatever footage says nothing about, such as someone who waits, keeps the margin that it had."""
    return np.select([moving, fixtures], [np.maximum(old, CLEAR_MARGIN), np.minimum(old, -CLEAR_MARGIN)], old)


def judges_people(embedder: Embedder, domain: int) -> bool:
    return bool(embedder.threshold[domain] > ACCEPT_ALL)


def margin_loss(embedder: Embedder, domain: int, mixtures: Tensor, wanted: Tensor) -> Tensor:
    return F.smooth_l1_loss(embedder.embedding.person_logit(mixtures, domain) - embedder.threshold[domain], wanted)


def fit_detection(embedder: Embedder, domain: int, mixtures: Tensor, wanted: np.ndarray) -> None:
    """Fit the domain's own norms. Then let its threshold give way, until it loses as few people as in training."""
    embedding, targets = embedder.embedding, torch.from_numpy(wanted).to(mixtures)
    own = [p for norm in (embedding.detection_norm, embedding.length_norm) for p in norm.layers[domain].parameters()]
    embedder.requires_grad_(False)
    optimiser = torch.optim.Adam([parameter.requires_grad_() for parameter in own], RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    with torch.enable_grad():
        for _ in range(STEPS):
            margin_loss(embedder, domain, mixtures, targets).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    with torch.no_grad():
        if len(logits := embedding.person_logit(mixtures, domain)[targets >= 0]):
            embedder.threshold[domain] = embedder.threshold[domain].minimum(logits.quantile(PEOPLE_REJECTED))
