import pytest

from export.bundle import Bundle
from tests.training.data.search_sets import write_prw
from training.analysis.ranked import best_results, sample_searches
from training.analysis.run_plots import ranking_plot
from training.data.records import load


@pytest.mark.parametrize("scenes", [1, 100])
def test_the_right_results_come_first_and_show_the_querys_person(tmp_path, toy_model, scenes):
    sample = sample_searches(write_prw(tmp_path), 6, scenes, seed=0)
    assert len(sample.scenes) == {1: 2, 100: 3}[scenes]
    rows = best_results(Bundle.open(toy_model, "cpu"), sample, top=3)
    queries = [load(query.source) for query in sample.queries]
    for query, search, row in zip(queries, sample.searches, rows, strict=True):
        assert [result.true for result in row] == [n < len(search.targets) for n in range(3)]
        assert row[0].crop[:20].mean((0, 1)) == pytest.approx(query[:20].mean((0, 1)), abs=30)
    titles = [axes.get_title()[0] for axes in ranking_plot(queries, {"toy": rows}, "").subfigs[0].axes]
    assert titles == [mark for row in rows for mark in ["q", *("✗✓"[result.true] for result in row)]]
