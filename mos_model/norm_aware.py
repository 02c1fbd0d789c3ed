"""The norm-aware embedding (Chen et al., CVPR 2020): length says "person", direction says who."""

from torch import Tensor, nn

from mos_model.domain_norm import PerDomain


class NormAwareEmbedding(nn.Module):
    def __init__(self, width: int, domains: int, detection_width: int | None = 128) -> None:
        """Without a `detection_width`, the mixtures come projected already."""
        super().__init__()
        self.detection_projection = nn.Linear(width, detection_width, bias=False) if detection_width else nn.Identity()
        self.detection_norm = PerDomain(lambda: nn.BatchNorm1d(detection_width or width), domains)
        self.length_norm = PerDomain(lambda: nn.BatchNorm1d(1), domains)
        self.identity_norm = PerDomain(lambda: nn.BatchNorm1d(width), domains)

    def person_logit(self, detection_mixture: Tensor, domain: int) -> Tensor:
        """(n, width) to (n,)."""
        return self.length_logit(self.detection(detection_mixture, domain), domain)

    def detection(self, detection_mixture: Tensor, domain: int) -> Tensor:
        """The vectors whose lengths count."""
        return self.detection_norm(self.detection_projection(detection_mixture).type_as(detection_mixture), domain)

    def length_logit(self, vectors: Tensor, domain: int) -> Tensor:
        return self.length_norm(vectors.norm(dim=1, keepdim=True), domain)[:, 0]

    def identity(self, identity_mixture: Tensor, domain: int) -> Tensor:
        """(n, width) to (n, width), not yet of unit length."""
        return self.identity_norm(identity_mixture, domain)
