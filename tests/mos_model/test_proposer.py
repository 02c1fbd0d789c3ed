import torch
from torch import nn
from torch.testing import assert_close

from mos_model.config import ProposerConfig
from mos_model.proposer import PRIOR_BOX, PRIOR_PROBABILITY, STRIDES, Proposer


@torch.no_grad()
def test_without_evidence_each_cell_proposes_the_prior_box_on_its_centre():
    proposer = Proposer(ProposerConfig(pyramid_width=4)).eval()
    for output in proposer.outputs:
        nn.init.zeros_(output.weight)
    logits, boxes = proposer(torch.zeros(1, 32, 64, 3, dtype=torch.uint8))
    wide, tall = (side / 2 for side in PRIOR_BOX)
    expected = [
        [x - wide * stride, y - tall * stride, x + wide * stride, y + tall * stride]
        for stride in STRIDES
        for y in range(stride // 2, 32, stride)
        for x in range(stride // 2, 64, stride)
    ]
    assert_close(boxes[0], torch.tensor(expected))
    assert_close(logits[0].sigmoid(), torch.full((len(expected),), PRIOR_PROBABILITY))
