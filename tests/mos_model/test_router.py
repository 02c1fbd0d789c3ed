import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mos_model.router import TASKS, Router
from mos_model.submodules import decompose

SUBMODULES = decompose(3)


@pytest.mark.parametrize("top_k", [1, 2, 7])
def test_gates_are_equation_3(top_k):
    router, pooled = Router(6, SUBMODULES, top_k, 4), torch.randn(5, 6)
    nn.init.normal_(router.gate.weight)
    expected = torch.zeros(len(TASKS), len(pooled), len(SUBMODULES))
    for task, code in enumerate(torch.eye(len(TASKS))):
        for row, f in enumerate(pooled):
            chances = router.gate(torch.outer(f, router.task_embedding(code)).flatten()).softmax(0)
            for best in chances.argsort(descending=True)[:top_k]:
                expected[task, row, best] = chances[best]
    assert_close(router(pooled), expected)
    assert not torch.allclose(expected[0], expected[1])


def test_a_new_router_takes_the_whole_head_and_its_longest_prefix():
    gates = Router(6, SUBMODULES, 2, 4)(torch.randn(20, 6))
    assert {SUBMODULES[number] for number in gates.nonzero()[:, 2]} == {(0, 1), (0, 1, 2)}


def test_a_single_gate_still_trains_the_router():
    router = Router(6, SUBMODULES, 1, 4)
    router(torch.randn(5, 6)).sum().backward()
    assert router.gate.weight.grad.any()
    assert router.task_embedding[0].weight.grad.any()


def test_mixed_precision_does_not_change_the_gates():
    router, pooled = Router(6, SUBMODULES, 2, 4), torch.randn(5, 6).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        mixed = router(pooled)
    assert_close(mixed, router(pooled.float()), rtol=0, atol=0)
