import json

import numpy as np
import pytest
from hypothesis import given

from mos_model.errors import MosError
from mos_model.submodules import decompose
from tests.properties import quick, seeds
from tests.training.data.drawing import write
from training.analysis.history import Route, Series, overlaps, read_history

ROUTES = [Route(domain, task) for domain in ("source", "target") for task in ("detection", "identity")]


def test_a_field_keeps_the_steps_that_have_it_and_an_unfinished_line_is_passed_over(tmp_path):
    lines = [
        {"step": 20, "identity": 3.0, "identity_gates": [0, 0.1, 0.8], "gradient_cosine": np.nan},
        {"step": 40, "identity_gates": [0.1, 0, 0.7], "gradient_cosine": -0.5},
    ]
    write(tmp_path / "metrics.jsonl", "".join(json.dumps(line) + "\n" for line in lines) + '{"step": 6')
    gates, conflict = read_history(tmp_path)
    assert {route: own.values.tolist() for route, own in gates.items()} == {
        Route("", "identity"): [line["identity_gates"] for line in lines]
    }
    assert (conflict.steps.tolist(), conflict.values.tolist()) == ([40], [-0.5])


@pytest.mark.parametrize(
    "line",
    ["{", "[]", '{"gradient_cosine": 1}', '{"step": 1, "identity_gates": [1, 2]}', '{"step": 1, "identity_gates": 1}'],
)
def test_another_kind_of_file_is_named(tmp_path, line):
    write(tmp_path / "metrics.jsonl", line + "\n")
    with pytest.raises(MosError, match=r"metrics\.jsonl is not a log"):
        read_history(tmp_path)


@quick
@given(seeds)
def test_the_overlap_of_single_submodules_is_the_iou_of_their_blocks(seed):
    rng, submodules = np.random.default_rng(seed), decompose(3)
    chosen = dict(zip(ROUTES, rng.integers(7, size=4), strict=True))
    found = overlaps(
        {route: Series(np.array([20]), rng.uniform(0.1, 1) * np.eye(7)[[n]]) for route, n in chosen.items()}
    )
    assert list(found) == [(ROUTES[a], ROUTES[b]) for a, b in ((0, 1), (0, 2), (1, 3), (2, 3))]
    for pair, measures in found.items():
        first, second = (set(submodules[chosen[route]]) for route in pair)
        assert measures["blocks"].values == pytest.approx([len(first & second) / len(first | second)])
        assert measures["submodules"].values == pytest.approx([float(first == second)])


def test_routes_are_compared_at_the_steps_that_both_have():
    early = Series(np.array([1, 2]), np.array([[1, 0, 0], [0, 1, 3]]))
    late = Series(np.array([2, 3]), np.array([[0, 1, 1], [1, 0, 0]]))
    (measures,) = overlaps({ROUTES[0]: early, ROUTES[1]: late}).values()
    assert measures["blocks"].steps.tolist() == [2]
    assert [series.values.item() for series in measures.values()] == pytest.approx([0.75 / 1.25, 1.5 / 1.75])
