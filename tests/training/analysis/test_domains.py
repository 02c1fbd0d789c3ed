import numpy as np
import pytest
import torch

from export.eager import eager_bundle
from tests.small_model import saved, small_model, small_paper_model
from tests.training.data.search_sets import write_prw
from training.analysis.domains import domain_vectors
from training.data.recognise import read_data
from training.scoring import embed_people


@pytest.mark.parametrize("make", [small_model, small_paper_model])
def test_each_side_is_embedded_as_a_model_of_that_domain_is_scored(tmp_path, make):
    crops, model = read_data(write_prw(tmp_path))[0].train[:2], make()
    adapted = model.with_domain("site")
    for name, tensor in adapted.state_dict().items():
        if ".layers.1." in name and name.endswith("bias"):
            tensor += torch.randn_like(tensor)
    paths = [saved(one, tmp_path / f"{n}.safetensors") for n, one in enumerate((model, adapted))]
    source, site = (embed_people(eager_bundle(path, "cpu"), crops) for path in paths)
    assert np.abs(source - site).max() > 0.1
    assert domain_vectors(paths[1], "cpu", crops, crops) == pytest.approx(np.vstack([source, site]), abs=0.03)
