"""The norm-aware embedding (Chen et al., CVPR 2020): length says "person", direction says who."""

from torch import Tensor, nn

from mos_model.domain_norm import PerDomain


class NormAwareEmbedding(nn.Module):
    def __init__(self, width: int, domains: int, detection_width: int = 128) -> None:
        super().__init__()
        self.detection_projection = nn.Linear(width, detection_width, bias=False)
        self.detection_norm = PerDomain(lambda: nn.BatchNorm1d(detection_width), domains)
        self.length_norm = PerDomain(lambda: nn.BatchNorm1d(1), domains)
        self.identity_norm = PerDomain(lambda: nn.BatchNorm1d(width), domains)

    def person_logit(self, detection_mixture: Tensor, domain: int) -> Tensor:
        """(n, width) to (n,)."""
        vector = self.detection_norm(self.detection_projection(detection_mixture).type_as(detection_mixture), domain)
        return self.length_norm(vector.norm(dim=1, keepdim=True), domain)[:, 0]

    def identity(self, identity_mixture: Tensor, domain: int) -> Tensor:
        """(n, width) to (n, width), not yet of unit length."""
        return self.identity_norm(identity_mixture, domain)
