"""A head whose blocks do not commute, depend on the domain, and record what they are given."""

import torch
from torch import nn


class ToyBlock(nn.Linear):
    def __init__(self, width):
        super().__init__(width, width)
        self.batch_sizes = []

    def forward(self, x, domain):
        self.batch_sizes.append(len(x))
        return x + torch.tanh(super().forward(x) + domain)


def toy_blocks(width):
    return nn.ModuleList(ToyBlock(width) for _ in range(3))


def run_alone(blocks, kept, x, domain):
    for number in kept:
        x = blocks[number](x, domain)
    return x
