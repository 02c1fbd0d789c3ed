"""A convolutional network, cut where SNR modules go."""

from collections.abc import Callable, Sequence

from torch import nn

Norm = Callable[[int], nn.Module]
"""Makes the normalisation layer for a map of so many channels."""


class Backbone(nn.Module):
    """The stem; each stage, and then its transition; the mean over positions; and the head."""

    def __init__(
        self,
        stem: nn.Module,
        stages: Sequence[nn.Module],
        transitions: Sequence[nn.Module],
        head: nn.Module,
        widths: Sequence[int],
    ) -> None:
        super().__init__()
        self.stem, self.stages, self.transitions = stem, nn.ModuleList(stages), nn.ModuleList(transitions)
        self.head = head
        self.widths = widths
        """Of each stage's map. The head keeps the last."""
