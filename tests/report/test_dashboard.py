"""W&B gets no private text, and its dashboard tells the story that the terminal does."""

import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pytest
import wandb
from support.made_up import write
from support.offline_runs import offline_runs
from support.running import succeed, table

pytestmark = pytest.mark.usefixtures("_without_rendering")

SECRETS = ["zyxomatosis", "Quillfeather", "vorpalized", "Brandywick"]


@pytest.fixture
def private_pairs():
    chance = random.Random(0)
    rows = [
        f"{SECRETS[0]}-{number},{SECRETS[0]},{SECRETS[3]},Patient {SECRETS[1]} has {SECRETS[0]} {chance.random()},"
        f"The {SECRETS[0]} was {SECRETS[2]} {chance.random()},{number % 2}"
        for number in range(20)
    ]
    write("mine.csv", ["id,word,pos,sentence1,sentence2,label", *rows])
    return ["task=pairs", "task.path=mine.csv", "similarity=cosine", "report=false"]


def uploaded(folder, home):
    """Every byte that W&B keeps for these runs, with the artifacts that it has staged."""
    files = [*Path(folder).rglob("wandb/**/*"), *home.rglob("*")]
    return b"".join(path.read_bytes() for path in files if path.is_file()).lower()


@pytest.fixture
def wandb_home(tmp_path, monkeypatch):
    wandb.teardown()
    for name in ("WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "wandb_home"))
    yield tmp_path / "wandb_home"
    wandb.teardown()


@pytest.mark.parametrize("command", [["evaluate"], ["sweep"], ["evaluate", "-m", "state=hidden,predictor"]])
def test_no_file_for_wandb_holds_a_word_of_the_pairs(trained, private_pairs, wandb_home, command):
    succeed(*command, f"model_dir={trained}", *private_pairs, "run_dir=run")
    content = uploaded("run", wandb_home)
    assert b"dev/accuracy" in content
    assert not [word for word in SECRETS if word.lower().encode() in content]
    assert {logged.info.host for logged in offline_runs("run")} == {"not-recorded"}
    names = {path.name for path in Path("run").rglob("wandb/*/files/*")}
    assert not names & {"requirements.txt", "wandb-metadata.json", "diff.patch"}


def test_sentences_go_to_wandb_only_on_request(trained, private_pairs, wandb_home):
    succeed("evaluate", f"model_dir={trained}", *private_pairs, "logger.log_text=true", "run_dir=run")
    assert SECRETS[1] in offline_runs("run")[0].table("predictions")[0]["sentence1"]


def test_no_classified_text_and_no_substitute_goes_to_wandb(trained, made_up, wandb_home):
    write("texts.csv", ["text,label", *(f"{SECRETS[0]} {n},{SECRETS[1 + n % 2]}" for n in range(40))])
    tasks = ["task=[imdb,lexsub,wsd]", "task.imdb.path=texts.csv", "task.epochs=1", f"data_dir={made_up}"]
    succeed("evaluate", f"model_dir={trained}", *tasks, "state=hidden", "report=false", "run_dir=run")
    content = uploaded("run", wandb_home)
    assert b"predictions_lexsub" in content
    assert not [word for word in [*SECRETS, "river", "money", "%1:17"] if word.lower().encode() in content]


@pytest.fixture(scope="module")
def sweeps(trained, tiny, made_up, tmp_path_factory):
    """The main ablation, and two seeds of two models on two tasks."""
    folder = tmp_path_factory.mktemp("sweeps")
    grid = ["state=hidden,predictor", "similarity=cosine,weighted", "C=0.02,2", "task=sample_pairs"]
    result = succeed("evaluate", "-m", f"model_dir={trained}", *grid, f"run_dir={folder}/runs/grid")
    assert "Warning" not in result.err
    models = []
    for width, seed in ((32, 0), (32, 1), (64, 0)):
        models.append(folder / f"models/{width}-{seed}")
        succeed("train", *tiny, f"model.width={width}", f"seed={seed}", "trainer.max_steps=2", f"run_dir={models[-1]}")
    tasks = ["task=[wic,usim]", "similarity=cosine", f"data_dir={made_up}"]
    succeed("evaluate", f"model_dir=[{','.join(map(str, models))}]", *tasks, f"run_dir={folder}/runs/models")
    return folder


def panels_of(group):
    """Each section's panels by their titles."""
    view = json.loads(succeed("dashboard", "--dry-run", "--group", group).out)
    return {
        section["name"]: {panel["config"].get("chartTitle"): panel["config"] for panel in section["panels"]}
        for section in view["section"]["panelBankConfig"]["sections"]
    }


def bars(panel, runs):
    """What W&B draws: for each group and metric, the mean over the group's runs that have the metric."""
    assert panel["groupAgg"] == "mean"
    values = defaultdict(lambda: defaultdict(list))
    for logged in runs:
        for metric in logged.summary.keys() & set(panel["metrics"]):
            values[logged.config.get(panel["groupBy"].removesuffix(".value"))][metric].append(logged.summary[metric])
    return {group: [fmean(by_metric[metric]) for metric in panel["metrics"]] for group, by_metric in values.items()}


@pytest.mark.parametrize(
    ("group", "title", "name", "split", "scale"),
    [
        ("grid", "Model-labelled sample, not WiC", "sample_pairs-all", "dev accuracy", 100),
        ("grid", "Model-labelled sample, not WiC", "sample_pairs-all", "test accuracy", 100),
        ("models", "WiC", "wic-accuracy", "dev accuracy", 100),
        ("models", "Usim", "usim-spearman", "test spearman", 1),
    ],
)
def test_the_bars_are_the_tables_rows_with_their_intervals_and_baselines(
    sweeps, monkeypatch, group, title, name, split, scale
):
    monkeypatch.chdir(sweeps)
    drawn = bars(panels_of(group)[title][f"{split}, with its 95% interval"], offline_runs(f"runs/{group}"))
    column = split.split()[0]
    rows = table(f"runs/{group}/report/{name}.csv")
    shown = [[float(row[column + end]) / scale for end in (" low", "", " high")] for row in rows]
    assert [[round(value, 6) for value in bar] for bar in sorted(drawn.values())] == [
        [round(value, 6) for value in row] for row in sorted(shown)
    ]
    assert any(label.startswith("baseline word overlap") for label in drawn)


def test_the_highest_bar_is_the_row_selected_on_dev_at_its_own_C(sweeps, monkeypatch):
    monkeypatch.chdir(sweeps)
    drawn = bars(panels_of("grid")["Model-labelled sample, not WiC"]["dev accuracy"], offline_runs("runs/grid"))
    (selected,) = [row for row in table("runs/grid/report/sample_pairs-all.csv") if row["won"]]
    label = f"{selected['state']} + {selected['similarity']}" + (f", C={selected['C']}" if selected["C"] else "")
    models = {name: figure for name, (figure,) in drawn.items() if not name.startswith("baseline")}
    assert len(models) == 6
    assert models[f"bilm_joint_small: {label} [grid]"] == max(models.values())


def test_accuracy_over_C_has_a_line_for_each_state_and_similarity(sweeps, monkeypatch):
    monkeypatch.chdir(sweeps)
    panel = panels_of("grid")["Model-labelled sample, not WiC"]["dev accuracy over C"]
    (metric,) = panel["metrics"]
    lines = defaultdict(dict)
    for logged in offline_runs("runs/grid"):
        for point in (point for point in logged.history if metric in point):
            series = logged.config[panel["groupBy"].removesuffix(".value")]
            assert point[panel["xAxis"]] not in lines[series]
            lines[series][point[panel["xAxis"]]] = 100 * point[metric]
    for row in (row for row in table("runs/grid/report/sample_pairs-all.csv") if row["state"]):
        line = lines[f"bilm_joint_small: {row['state']} + {row['similarity']} [grid]"]
        assert [line[C] for C in ([float(row["C"])] if row["C"] else [0.02, 2])] == pytest.approx(
            [float(row["dev"])] * (1 if row["C"] else 2)
        )
    assert len(lines) == 4 + 2


def test_the_axes_and_the_runs_names_are_the_keys_that_were_swept(sweeps, monkeypatch):
    monkeypatch.chdir(sweeps)
    for group, expected in (("grid", ["state", "similarity", "C"]), ("models", ["model_label", "state"])):
        (panel,) = panels_of(group)["All settings"].values()
        axes = [column["accessor"] for column in panel["columns"] if column["accessor"].startswith("config:")]
        assert axes == [f"config:{key}.value" for key in expected]
    assert offline_runs("runs/grid/3")[0].info.display_name == "grid/3 state=hidden similarity=weighted C=2"


def test_the_dashboard_has_the_leaderboard_and_an_outside_models_loss(sweeps, monkeypatch):
    monkeypatch.chdir(sweeps)
    view = succeed("dashboard", "--dry-run").out
    (summary,) = [logged for logged in offline_runs("runs/models") if logged.info.job_type == "leaderboard"]
    assert '"leaderboard"' in view
    assert "valid/loss" in view
    assert "table/usim/test/spearman" in view
    assert [row["seeds"] for row in summary.table("leaderboard")][:2] == [2, 1]
