"""How a report shows the models that a user's own LightningModule trained."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support.running import QUIET, run

from wicexp.report import plots
from wicexp.report.models_table import models_table
from wicexp.report.study import Study
from wicexp.report.study_tables import summary_tables
from wicexp.results.provenance import load_provenance
from wicexp.results.stored_runs import load_runs

SOURCE = """
import torch
import wicexp
from pytorch_lightning import LightningModule


class Vectors(wicexp.TorchEncoder):
    def forward(self, ids, mask):
        return self.network(ids)


def new_network(size):
    return torch.nn.Sequential(torch.nn.Embedding(size, 4), torch.nn.ACTIVATION())


class Net(LightningModule):
    def __init__(self, corpus):
        super().__init__()
        self.vocabulary = corpus.vocabulary
        self.tokenizer = corpus.tokenizer
        self.network = new_network(len(corpus.vocabulary))

    def training_step(self, item, index):
        ids, _ = item.batch.padded()
        return self.network(ids).square().mean()

    def validation_step(self, item, index):
        self.log("val_loss", self.training_step(item, index), batch_size=1)

    def encoder(self):
        return Vectors(self.network, self.vocabulary, self.tokenizer)
"""
SCORING = ["task=sample_pairs", "state=hidden", "similarity=cosine", *QUIET]


@pytest.fixture(scope="module")
def folders(tmp_path_factory, corpus_folder):
    """Three trainings, each evaluated again later. The folders gelu and copy have equal code."""
    root = tmp_path_factory.mktemp("user_models")
    for name, activation, seed in [("gelu", "GELU", 0), ("copy", "GELU", 1), ("tanh", "Tanh", 0)]:
        folder = root / name
        (folder / "model").mkdir(parents=True)
        (folder / "model" / "net.yaml").write_text("_target_: my_net.Net\nname: net\n")
        (folder / "my_net.py").write_text(SOURCE.replace("ACTIVATION", activation))
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            patch.setattr(sys, "path", list(sys.path))
            data = ["data=text", f"data.path={corpus_folder}", "data.min_count=1"]
            training = ["model=net", *data, "trainer.max_steps=2", "trainer.accelerator=cpu", f"seed={seed}"]
            trained = run("train", "--config-dir", ".", *training, *SCORING, "run_dir=trained")
            assert trained.code == 0, trained.err
            shutil.copytree("trained/model", "moved")
            evaluated = run("evaluate", "--config-dir", ".", "model_dir=moved", *SCORING, "run_dir=evaluated")
            assert evaluated.code == 0, evaluated.err
        sys.modules.pop("my_net", None)
    return root


def study_of(*run_folders):
    return Study([task_run for folder in run_folders for task_run in load_runs(folder)])


def seeds_by_label(study):
    return {label: sorted(model.seed for model in seeds) for label, seeds in study.models.items()}


def as_stored_without_code(source, name):
    """Copy a run, and take out what earlier releases did not record."""
    shutil.copytree(source, name)
    for path in [Path(name, "model/training.json"), Path(name, "run.json")]:
        content = json.loads(path.read_text())
        del content["checksums"]
        provenance = content.get("origin", content)
        provenance["settings"].pop("model._code_", None)
        provenance.get("curves", {}).pop("val_loss", None)
        path.write_text(json.dumps(content))
    return Path(name)


@pytest.mark.parametrize("job", ["trained", "evaluated"])
def test_edited_code_is_another_model_and_equal_code_is_pooled(folders, job):
    seeds = seeds_by_label(study_of(*folders.glob(f"*/{job}")))
    assert list(seeds.values()) == [[0, 1], [0]]
    assert all(label.startswith("code=") for label in seeds)


def test_the_terminal_says_which_run_has_which_code(folders):
    study = study_of(folders / "gelu/trained", folders / "tanh/trained")
    _, tanh_label = study.models
    assert f"{tanh_label} is the model of {folders / 'tanh/trained'}." in summary_tables(study)[-1].note


def test_a_run_that_was_stored_without_the_hash_gets_it_from_its_fingerprints(folders):
    old = [as_stored_without_code(folders / name / "trained", name) for name in ("gelu", "tanh")]
    assert load_provenance(Path("gelu/model")) == load_provenance(folders / "gelu/moved")
    assert sorted(seeds_by_label(study_of(*old, folders / "copy/evaluated")).values()) == [[0], [0, 1]]


def test_an_evaluation_without_the_hash_is_the_same_model_as_its_training(folders):
    old_evaluation = as_stored_without_code(folders / "gelu/evaluated", "old")
    assert seeds_by_label(study_of(old_evaluation, folders / "gelu/trained")) == {"net": [0]}


def test_the_model_folder_holds_no_import_path(folders):
    assert "my_net" not in (folders / "gelu/moved/training.json").read_text()


def test_val_loss_is_in_the_learning_curves_and_in_the_table_of_models(folders):
    study = study_of(folders / "gelu/trained")
    assert "val_loss" in [axes.get_ylabel() for axes in plots.learning_curves(study).axes]
    columns, (row,) = models_table(study).plain()
    assert row[columns.index("valid loss")] == study.runs[0].provenance.metrics["val_loss"]
