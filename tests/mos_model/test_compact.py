import pytest
import torch
from torch.testing import assert_close

from tests.small_model import small_model, small_snr_model


@pytest.mark.parametrize("make", [small_model, small_snr_model])
@torch.no_grad()
def test_a_new_domain_starts_as_the_last_and_leaves_the_others_alone(make):
    model = make(("source", "mall"))
    for name, tensor in model.embedder.state_dict().items():
        if tensor.is_floating_point() and (".layers." in name or "." not in name or "mean_gates" in name):
            tensor.uniform_(0.5, 1)
    grown, config = model.with_domain("mall"), model.config.embedder
    assert grown.config.domains == ("source", "mall", "mall-2")
    crops = torch.randint(256, (2, config.crop_height, config.crop_width, 3), dtype=torch.uint8)
    for new, old in enumerate([0, 1, 1]):
        got, wanted = (m.embedder(crops, d, m.embedder.routes(d)) for m, d in ((grown, new), (model, old)))
        assert_close(got, wanted)
        assert_close(grown.embedder.stranger_tail[new], model.embedder.stranger_tail[old])
