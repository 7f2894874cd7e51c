"""`wicexp bench`: measure speed on this machine."""

import argparse
from pathlib import Path
from typing import Any

from wicexp.cli.arguments import count
from wicexp.cli.bench.tables import part_table, preparation_table, speed_table
from wicexp.config.schema import EvaluateConfig, RunConfig
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError
from wicexp.io.files import write_json
from wicexp.io.outputs import check_outputs
from wicexp.models.bilm.config import BiLMConfig
from wicexp.runs.inputs import corpus_locations
from wicexp.runs.jobs import job_config, prepared, train_config
from wicexp.runs.scoring import prepared_tasks
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.task import PairTask

FORMAT = 1
_MODELS = ("bilm_joint", "bilm_joint_small")
_NAMING_A_MODEL = ("model=", "experiment=", "model_dir=")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("wicexp bench", description="Measure speed. Run nothing else meanwhile.")
    parser.add_argument("what", choices=["train", "encode", "prepare", "all"])
    parser.add_argument(
        "settings",
        nargs="*",
        metavar="key=value",
        help=f"as for train; without model=, {' and '.join(_MODELS)} in turn",
    )
    parser.add_argument("--seconds", type=count, help="how long to time each way to train (default 30; all: 10)")
    parser.add_argument("--pairs", type=count, help="encode with model_dir: only so many of the task's pairs")
    parser.add_argument("--repeat", type=count, default=1, help="prepare: also measure this many copies of the corpus")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_intermixed_args(arguments)
    if options.json:
        check_outputs([options.json], _inputs(options.settings))
    if options.what == "all":
        return _everything(options)
    has_model = options.what == "prepare" or any(s.startswith(_NAMING_A_MODEL) for s in options.settings)
    variants = [options.settings] if has_model else [[f"model={model}", *options.settings] for model in _MODELS]
    results = []
    for settings in variants:
        results.append(result := _measure(options, settings))
        print(f"\n{(preparation_table if options.what == 'prepare' else speed_table)(result)}\n", flush=True)
        if options.json:
            write_json(options.json, FORMAT, {"benchmark": options.what, "results": results})


def _inputs(settings: list[str]) -> list[Path]:
    """The corpus, the task's data and the model that these settings name."""
    from wicexp.models import store

    is_encoding = any(setting.startswith("model_dir=") for setting in settings)
    config = job_config(EvaluateConfig, settings, {}) if is_encoding else train_config(settings)
    inputs = corpus_locations(config)
    inputs += [user_path(path) for task in config.tasks if (path := getattr(task, "path", None))]
    return inputs + (store.model_files(config.model_dir) if config.model_dir else [])


def _everything(options: argparse.Namespace) -> None:
    from wicexp.cli.bench.everything import bench_everything

    results = []
    for result in bench_everything(options.settings, options.seconds or 10):
        results.append(result)
        print(f"\n{part_table(result)}\n", flush=True)
        if options.json:
            write_json(options.json, FORMAT, {"benchmark": "all", "results": results})
    if failed := [result["part"] for result in results if "error" in result or not result.get("passed", True)]:
        raise WicexpError(f"These parts failed: {', '.join(failed)}. The figures of the others stand.")


def _benchmark(config: RunConfig) -> Benchmark:
    if not isinstance(task := config.task, PairTask):
        raise WicexpError("The benchmark encodes the sentences of one task of pairs, such as task=wic.")
    prepared_tasks(config)
    return task.benchmark


def _pretrained(settings: list[str], most: int | None) -> dict[str, Any]:
    from wicexp.cli.bench.pretrained import bench_pretrained
    from wicexp.nn.devices import usable_device

    config = job_config(EvaluateConfig, settings, {})
    benchmark = _benchmark(config)
    pairs = [pair for split in benchmark.splits.values() for pair in split.pairs][:most]
    uses = [use for pair in pairs for use in pair.uses]
    return bench_pretrained(config.model_dir, uses, benchmark.name, usable_device(config.device), config.precision)


def _measure(options: argparse.Namespace, settings: list[str]) -> dict[str, Any]:
    if options.what == "encode" and any(setting.startswith("model_dir=") for setting in settings):
        return _pretrained(settings, options.pairs)
    config = train_config(settings)
    if options.what == "prepare":
        from wicexp.cli.bench.prepare import bench_preparation

        return bench_preparation(config, options.repeat)
    if not isinstance(config.model, BiLMConfig) or config.model.filter_widths or config.model.dense:
        raise WicexpError("The benchmark has plain baselines only for the word-level biLMs without a dense layer.")
    from wicexp.cli.bench.encode import bench_encoding
    from wicexp.cli.bench.train import bench_training

    corpus = prepared(config)
    if options.what == "train":
        return bench_training(config, corpus, options.seconds or 30)
    return bench_encoding(config, corpus, _benchmark(config))
