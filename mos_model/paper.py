"""The `paper` preset: ResNet-50 C4, an RPN and DAPS's two heads, with MoS in the second.

Boxes are in the input's pixels, as a list with one (n, 4) tensor for each scene. A head answers with one row for each
box, scene after scene. Where `routes` is None, the router chooses for each box.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import nms

from mos_model.config import LEAST_SCORE, PAPER, ModelConfig, PaperConfig
from mos_model.mixture import Routes
from mos_model.model import Model
from mos_model.paper_embedder import PaperEmbedder
from mos_model.paper_heads import Embedded, FirstHead, Screened
from mos_model.regions import HEAD_CODING, align, decode
from mos_model.rpn import Proposals, RegionProposer

FIRST_OVERLAP, SECOND_OVERLAP = 0.4, 0.5


class Detections(NamedTuple):
    """The people of one scene, the most confident first."""

    boxes: Tensor
    scores: Tensor
    """The first head's."""
    vectors: Tensor


class PaperModel(Model):
    embedder: PaperEmbedder

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        assert isinstance(config.embedder, PaperConfig)
        self.embedder = PaperEmbedder(config.embedder, len(config.domains))
        self.rpn = RegionProposer(config.embedder.map_width, config.embedder.proposals)
        self.first = FirstHead(config.embedder)

    @classmethod
    def of(cls, network: PaperConfig) -> "PaperModel":
        """With random weights, and the source as its only domain."""
        return cls(ModelConfig(PAPER, proposer=None, embedder=network))

    @property
    def network(self) -> PaperConfig:
        return self.embedder.config

    def maps(self, scenes: Tensor) -> Tensor:
        """(n, height, width, 3) RGB bytes to the trunk's map, (n, 1024, height / 16, width / 16)."""
        return self.embedder.trunk(self.embedder.colour(scenes))

    def propose(self, maps: Tensor, extents: Tensor) -> Proposals:
        """`extents` is (n, 2): each scene's width and height, without its padding."""
        return self.rpn(maps, extents)

    def first_head(self, maps: Tensor, boxes: list[Tensor]) -> Screened:
        return self.first(align(maps, boxes, self.network.region_side))

    def second_head(self, maps: Tensor, boxes: list[Tensor], domain: int, routes: Routes | None = None) -> Embedded:
        return self.embedder.head(align(maps, boxes, self.network.region_side), domain, routes)

    def detect(self, maps: Tensor, extents: Tensor, domain: int, routes: Routes | None = None) -> list[Detections]:
        """For evaluation mode."""
        found = self.detect_at_least_one(maps, extents, domain, routes)
        return [Detections(*(column[own.scores > LEAST_SCORE] for column in own)) for own in found]

    def detect_at_least_one(
        self, maps: Tensor, extents: Tensor, domain: int, routes: Routes | None
    ) -> list[Detections]:
        """Each scene keeps its best box, however weak, so that an exported graph never meets an empty batch."""
        found = []
        for scene, boxes in enumerate(self.propose(maps, extents).boxes):
            own, extent = maps[scene : scene + 1], extents[scene]
            screened = self.first_head(own, [boxes])
            boxes, scores = decode(screened.deltas, boxes, HEAD_CODING, extent), screened.logits.sigmoid()
            kept = nms(boxes, scores, FIRST_OVERLAP)
            kept = kept[(scores[kept] > LEAST_SCORE) | (torch.ones_like(kept).cumsum(0) == 1)]
            boxes, scores = boxes[kept], scores[kept]
            embedded = self.second_head(own, [boxes], domain, routes)
            boxes = decode(embedded.deltas, boxes, HEAD_CODING, extent)
            kept = nms(boxes, scores, SECOND_OVERLAP)
            found.append(Detections(boxes[kept], scores[kept], embedded.vectors[kept]))
        return found
