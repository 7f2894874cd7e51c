import linecache
import os
import shutil
import sys
from copy import deepcopy
from pathlib import Path
from textwrap import dedent

import pytest
import torch
from hydra._internal.hydra import Hydra
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hypothesis import settings
from support.made_up import write_data
from support.reviews import review
from support.running import EXAMPLES, PIECES, QUIET, ROOT, TINY, run, story

from wicexp.components import registry
from wicexp.models.bilm.encoder import BiLMEncoder
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS
from wicexp.training.control import RunControl

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

REAL_DATA = Path(os.environ.get("WICEXP_DATA") or ROOT.parent / "shared" / "data").resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Every test on real data is slow, and so is every long one."""
    for item in items:
        if "real_data" in item.fixturenames or item.get_closest_marker("long"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """No test sees the user's data, cache, cluster or W&B account, and none reaches past loopback."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("WICEXP_", "WANDB_", "SLURM_", "HYDRA_")):
                patch.delenv(name)
        patch.setenv("WICEXP_CACHE", str(home / "cache"))
        patch.setenv("WICEXP_OFFLINE", "1")
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("no_proxy", "127.0.0.1")
        for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home / "wandb"))
        yield


@pytest.fixture(scope="session", autouse=True)
def _compose_once():
    """Hydra composes each config twice, first only to see whether a file sets hydra.mode. Only cluster/ does."""
    get_mode = Hydra.get_mode

    def get_mode_if_set(hydra, config_name, overrides):
        may_be_set = any("cluster" in override or "hydra" in override for override in overrides)
        return get_mode(hydra, config_name, overrides) if may_be_set else None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Hydra, "get_mode", get_mode_if_set)
        yield


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _with_the_same_threads():
    """A run with several ranks takes all cores at its end, which would change the last bits of later tests' weights."""
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def real_data():
    if not (REAL_DATA / "wic").is_dir():
        pytest.skip("needs WiC, Wikipedia and books in WICEXP_DATA")
    return REAL_DATA


@pytest.fixture(scope="session")
def made_up(tmp_path_factory):
    """A data_dir with the whole suite, WordNet and SemCor, all in a made-up language."""
    write_data(folder := tmp_path_factory.mktemp("made_up"))
    return folder


@pytest.fixture
def sample_as_wic(tmp_path, monkeypatch):
    """A data_dir whose WiC is the sample pairs, for the docs' commands that name no task."""
    shutil.copytree(SAMPLE_PAIRS, tmp_path / "benchmarks" / "wic")
    monkeypatch.setenv("WICEXP_DATA", str(tmp_path / "benchmarks"))


@pytest.fixture(scope="session")
def corpus_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for number in range(40):
        (folder / f"{number}.txt").write_text(story(number))
    return folder


@pytest.fixture(scope="session")
def tiny(corpus_folder):
    """The arguments of a run that takes a moment."""
    return [*TINY, f"data.path={corpus_folder}"]


@pytest.fixture(scope="session")
def trained(tmp_path_factory, tiny):
    """A finished run, scored on the sample pairs. Tests must leave it as it is."""
    folder = tmp_path_factory.mktemp("trained")
    result = run("train", *tiny, "task=sample_pairs", "trainer.max_steps=30", f"run_dir={folder}")
    assert result.code == 0, result.err
    (folder / "stdout.txt").write_text(result.out)
    return folder


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    """A tiny one with random weights, so that nothing is downloaded."""
    import transformers

    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    sizes |= {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    config = transformers.BertConfig(vocab_size=len(PIECES), max_position_embeddings=42, initializer_range=0.3, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    transformers.BertTokenizer({piece: at for at, piece in enumerate(PIECES)}).save_pretrained(folder)
    return folder


@pytest.fixture
def interrupt_at(monkeypatch):
    def arrange(step, number=15):
        original = RunControl.on_train_batch_end

        def hook(self, trainer, *rest, **named):
            if trainer.global_step == step:
                self._on_signal(number, None)
                monkeypatch.setattr(RunControl, "on_train_batch_end", original)
            original(self, trainer, *rest, **named)

        monkeypatch.setattr(RunControl, "on_train_batch_end", hook)

    return arrange


@pytest.fixture
def my_module(tmp_path, monkeypatch):
    """Writes mine.py into the working folder. What the test imports or registers is forgotten after it."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    registry.registered("tasks")
    monkeypatch.setattr(registry, "_components", {group: dict(parts) for group, parts in registry._components.items()})
    Plugins.instance()  # They store their own configs once, as they load.
    monkeypatch.setattr(ConfigStore.instance(), "repo", deepcopy(ConfigStore.instance().repo))

    def write(source):
        sys.modules.pop("mine", None)
        Path("mine.py").write_text(f"import numpy as np\nimport torch\nimport wicexp\n{dedent(source)}")
        linecache.clearcache()

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield write
    sys.modules.pop("mine", None)


@pytest.fixture(scope="module")
def imdb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imdb") / "aclImdb"
    for number in range(300):
        path = folder / ("train" if number < 240 else "test") / ("pos" if number % 2 else "neg") / f"{number}_7.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(review(number, number % 2) if number else "")
    (folder / "train/unsup").mkdir()
    (folder / "train/unsup/0_0.txt").write_text("no label")
    return folder


@pytest.fixture
def _examples_at_hand(my_module):
    sys.path.append(str(EXAMPLES))


@pytest.fixture
def encodings(monkeypatch):
    """One entry for each time that a biLM reads some sentences, with a cache that starts empty."""
    calls = []
    encode = BiLMEncoder.encode_tokens
    monkeypatch.setenv("WICEXP_CACHE", str(Path("cache").resolve()))
    monkeypatch.setattr(BiLMEncoder, "encode_tokens", lambda *arguments: calls.append(1) or encode(*arguments))
    return calls


@pytest.fixture
def mine():
    shutil.copytree(SAMPLE_PAIRS, "mine")
    return ["task=pairs", "task.path=mine", "similarity=dot", "state=hidden", *QUIET]


@pytest.fixture
def _forget_modules(my_module):
    yield
    for name in ("idea", "helper"):
        sys.modules.pop(name, None)
