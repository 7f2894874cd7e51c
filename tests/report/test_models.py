"""How a report labels its models, and what it shows of their training."""

from pathlib import Path

import pytest
from support.running import weights

from wicexp.report import plots
from wicexp.report.models import model_labels
from wicexp.report.models_table import models_table
from wicexp.report.study import Study
from wicexp.report.study_tables import summary_tables
from wicexp.results.provenance import Provenance
from wicexp.results.stored_runs import load_runs

SMALL = {"model.width": 64, "data.name": "wikipedia", "trainer.max_time": "00:00:05:00"}
LARGE = {"model.width": 192, "data.name": "wikipedia_books", "trainer.max_time": "00:01:10:00"}
SAMPLED = {"model.objective": "joint", "model.softmax": "sampled"}


def labels_of(*settings):
    provenances = [Provenance(str(seed), "small", seed, "corpus", own) for seed, own in enumerate(settings)]
    return list(model_labels(provenances).values())


def test_only_models_that_differ_in_seed_alone_are_pooled():
    joint = {"model.objective": "joint"}
    provenances = [
        Provenance("0", "small", 0, "corpus", joint),
        Provenance("1", "small", 1, "corpus", joint),
        Provenance("2", "small", 2, "corpus", {"model.objective": "separate"}),
        Provenance("3", "small", 3, "another corpus", joint),
    ]
    assert list(model_labels(provenances).values()) == ["joint", "joint", "separate", "joint (2)"]


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ([SMALL, LARGE], ["width=64", "width=192"]),
        ([SMALL, SMALL | {"trainer.max_time": "00:01:10:00"}], ["max_time=5m", "max_time=1h10m"]),
        (
            [SMALL, LARGE, LARGE | {"data.name": "books"}],
            ["wikipedia", "wikipedia_books", "books"],
        ),
        ([{"model_dir": "/home/me/runs/a/0/model"}, {"model_dir": "/home/me/runs/b/0/model"}], ["a/0", "b/0"]),
    ],
)
def test_a_label_is_as_short_as_still_tells_the_models_apart(settings, labels):
    assert labels_of(*settings) == labels


def test_what_a_short_label_leaves_out_is_printed_under_the_models(make_run):
    study = Study([make_run("small", {"hidden": (0.6, 0.6)}, settings=settings) for settings in (SMALL, LARGE)])
    assert "width=192 also differs in: wikipedia_books, max_time=1h10m." in summary_tables(study)[-1].note


def test_the_table_of_models_has_the_learning_rate_and_the_parameter_count(trained):
    runs = load_runs(trained)
    columns, (row,) = models_table(Study(runs)).plain()
    assert row[columns.index("learning rate")] == runs[0].settings["optimizer.lr"]
    assert row[columns.index("parameters")] == sum(tensor.numel() for tensor in weights(trained).values())


def test_the_count_is_headed_as_including_buffers(trained):
    assert "| weights and buffers |" in models_table(Study(load_runs(trained))).markdown()


def test_the_lone_dots_of_short_runs_are_clear_of_the_plots_edge(make_run):
    runs = [make_run("small", {"hidden": (0.6, 0.6)}, seed=seed) for seed in range(2)]
    for run, tokens in zip(runs, (100_000, 100_400), strict=True):
        run.provenance.curves = {"valid/loss": [[tokens, 5]]}
    (axes,) = plots.learning_curves(Study(runs)).axes
    assert axes.get_xlim()[1] > 1.03 * 100_400


def test_damaged_weights_cost_only_the_parameter_count(make_run):
    run = make_run("small", {"hidden": (0.6, 0.6)})
    Path(run.folder, "model").mkdir(parents=True)
    Path(run.folder, "model", "model.safetensors").write_text("cut short")
    assert models_table(Study([run])).columns == ["model", "seed"]


def test_learning_curves_share_a_panel_only_where_the_metric_means_the_same(make_run):
    settings = [SAMPLED, SAMPLED | {"model.width": 8}, SAMPLED | {"model.softmax": "full"}, {"model.class": "MLM"}]
    runs = [make_run("small", {"hidden": (0.6, 0.6)}, settings=own) for own in settings]
    for run in runs:
        run.provenance.curves = {"train/loss": [[1, 5], [2, 4]]}
    for run in runs[:3]:
        run.provenance.curves["valid/pseudo_perplexity"] = [[2, 50]]
    panels = sorted((axes.get_ylabel(), len(axes.lines)) for axes in plots.learning_curves(Study(runs)).axes)
    assert panels == [("train loss", 1), ("train loss", 1), ("train loss", 2), ("valid pseudo-perplexity", 3)]
