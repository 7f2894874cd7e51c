"""What `Task.outcome` makes of items and scores."""

import pytest
from support.sample_splits import SPLITS

import wicexp
from wicexp import Items, Scores
from wicexp.errors import WicexpError

LABELS = [True, True, False, False]
ALL_RIGHT = [1, 1, -1, -1]
HALF_RIGHT = [1, 1, 1, 1]


class YesOrNo(wicexp.Task):
    name = "mine"
    metric = "accuracy"


def test_the_system_that_is_best_on_dev_is_selected_whatever_test_says():
    systems = [
        Scores({"state": "a"}, {"dev": HALF_RIGHT, "test": ALL_RIGHT}),
        Scores({"state": "b"}, {"dev": ALL_RIGHT, "test": HALF_RIGHT}),
    ]
    outcome = YesOrNo().outcome({"dev": Items(LABELS), "test": Items(LABELS)}, systems)
    assert [record.chosen for record in outcome.records] == [False, True]
    assert outcome.selected_index == 1
    assert repr(outcome) == "Outcome(2 records, selected={'state': 'b'}, predictions=['dev', 'test'])"


def test_train_is_measured_but_its_predictions_are_not_stored():
    system = Scores({}, {"train": ALL_RIGHT, "dev": HALF_RIGHT})
    outcome = YesOrNo().outcome({"dev": Items(LABELS), "train": Items(LABELS)}, [system])
    assert outcome.records[0].metrics["train/accuracy"] == 1
    assert list(outcome.predictions) == ["dev"]


def test_a_test_split_without_labels_is_predicted_but_not_measured():
    items = {"dev": Items(LABELS), "test": Items(None, ids=["x", "y"])}
    outcome = YesOrNo().outcome(items, [Scores({}, {"dev": ALL_RIGHT, "test": [2, -3]})])
    assert outcome.predictions["test"].scores(0).tolist() == [2, -3]
    assert not any(name.startswith("test/") for name in outcome.records[0].metrics)


def test_a_systems_further_figures_come_last_in_its_record():
    system = Scores({}, {"test": ALL_RIGHT}, metrics={"test/coverage": 0.75})
    (record,) = YesOrNo().outcome({"test": Items(LABELS)}, [system]).records
    assert list(record.metrics.items())[-2:] == [("test/n", 4), ("test/coverage", 0.75)]


def test_pairs_and_slices_are_stored_with_the_predictions():
    pairs = SPLITS["dev"].pairs[:4]
    items = Items(LABELS, pairs=pairs, slices={"genre": ["news", "news", "web", "web"]})
    answers = YesOrNo().outcome({"test": items}, [Scores({}, {"test": ALL_RIGHT})]).predictions["test"]
    assert answers.pairs == pairs
    assert answers.slices == {"genre": ["news", "news", "web", "web"]}


def test_a_metric_is_given_the_groups_of_the_items():
    task = YesOrNo()
    task.metric = wicexp.Metric("lemmas", lambda scores, labels, groups: len(set(groups)))
    items = Items(LABELS, groups=["bank", "bank", "fine", "run"])
    (record,) = task.outcome({"test": items}, [Scores({}, {"test": ALL_RIGHT})]).records
    assert record.metrics == {"test/lemmas": 3, "test/lemmas_low": 3, "test/lemmas_high": 3, "test/n": 4}


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ({"train": Items(LABELS)}, "must give some items for dev, for test, or for both"),
        ({"test": Items(None, ids=list("abcd"))}, "must give some items for dev, for test, or for both"),
        ({"test": Items(LABELS), "valid": Items(LABELS)}, "no other split"),
        ({"test": Items(LABELS, groups=["bank"])}, "gave 1 groups for the 4 items of test"),
        ({"test": Items(LABELS, slices={"genre": ["web"] * 3})}, "gave 3 names in the slices by genre"),
        ({"test": Items(LABELS[:3])}, "a score for each test item"),
    ],
)
def test_items_that_cannot_be_measured_are_refused(items, cause):
    with pytest.raises(WicexpError, match=cause):
        YesOrNo().outcome(items, [Scores({}, dict.fromkeys(items, ALL_RIGHT))])


def test_an_outcome_needs_a_system():
    with pytest.raises(WicexpError, match="one system or more"):
        YesOrNo().outcome({"test": Items(LABELS)}, [])


def test_reprs_summarise_the_data_without_listing_it():
    assert repr(Items(LABELS, groups=list("aabb"))) == "Items(4 labelled in 2 groups)"
    assert repr(Scores({"state": "a"}, {"dev": ALL_RIGHT})) == "Scores({'state': 'a'}, splits=['dev'])"
    assert repr(YesOrNo()) == "YesOrNo(name='mine', metric='accuracy')"
