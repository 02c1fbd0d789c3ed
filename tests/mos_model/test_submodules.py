import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mos_model.submodules import decompose, prefixes, run_submodules
from tests.mos_model.toy_head import run_alone, toy_blocks
from tests.properties import quick

ROWS = 5
masks = st.none() | st.lists(st.booleans(), min_size=ROWS, max_size=ROWS).map(torch.tensor)


def test_three_blocks_give_seven_submodules_with_the_whole_head_last():
    assert decompose(3) == [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)]


def test_a_prefix_comes_once_and_before_what_builds_on_it():
    assert prefixes([(1, 2), (0, 1, 2), (0, 1)]) == [(0,), (0, 1), (0, 1, 2), (1,), (1, 2)]


@quick
@given(st.dictionaries(st.sampled_from(decompose(3)), masks, min_size=1), st.integers(0, 1))
def test_each_submodule_equals_its_blocks_run_alone_on_its_rows(wanted, domain):
    blocks, features = toy_blocks(4), torch.randn(ROWS, 4)
    expected = {
        kept: run_alone(blocks, kept, features if rows is None else features[rows], domain)
        for kept, rows in wanted.items()
    }
    assert_close(run_submodules(blocks, features, domain, wanted), expected)


def test_a_shared_prefix_runs_once_on_only_the_rows_that_need_it():
    blocks = toy_blocks(4)
    wanted = {(0, 1): torch.tensor([1, 1, 0, 0, 0]), (0, 1, 2): torch.tensor([0, 1, 1, 0, 0]), (0,): torch.eye(ROWS)[4]}
    run_submodules(blocks, torch.randn(ROWS, 4), 0, {kept: rows.bool() for kept, rows in wanted.items()})
    assert [block.batch_sizes for block in blocks] == [[4], [3], [2]]
