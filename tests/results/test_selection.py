"""The rule by which a system is selected on dev."""

from wicexp.results.metrics import ACCURACY, Metric
from wicexp.results.records import Record
from wicexp.results.selection import select_on_dev, select_record


def record(dev, test=0.5, **params):
    return Record("task", params, {"dev/accuracy": dev, "test/accuracy": test})


def test_a_tie_goes_to_the_earlier_candidate():
    figures = {"low": 0.4, "early": 0.6, "late": 0.6}
    assert select_on_dev(["low", "early", "late"], figures.get) == "early"
    assert select_on_dev(["late", "early", "low"], figures.get) == "late"


def test_the_lowest_figure_is_selected_where_lower_is_better():
    figures = {"high": 3.0, "zero": 0.0, "low": 1.0}
    assert select_on_dev(figures, figures.get, higher_is_better=False) == "zero"


def test_a_candidate_without_a_dev_figure_loses_to_any_that_has_one():
    assert select_on_dev(["unscored", "scored"], {"scored": -1.0}.get) == "scored"


def test_without_dev_the_first_record_is_reported_whatever_its_test_figure():
    records = [Record("task", {}, {"test/f1": figure}) for figure in (0.1, 0.9)]
    assert select_record(records, Metric("f1")) is records[0]


def test_a_baseline_is_not_selected_even_if_it_is_best():
    records = [record(0.9, control="word overlap"), record(0.5, test=0.9), record(0.6, test=0.1)]
    assert select_record(records, ACCURACY) is records[2]


def test_nested_cross_validation_is_reported_in_place_of_the_best_figure():
    records = [record(0.7), record(0.6, selection="nested")]
    assert select_record(records, ACCURACY) is records[1]
