"""`wicexp bench`: measure speed on this machine."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from wicexp.cli.arguments import count
from wicexp.cli.bench.measure import Measurement
from wicexp.cli.bench.tables import host_summary, part_table, preparation_table, speed_table
from wicexp.config.job import compose_job
from wicexp.config.schema import EvaluateConfig, TrainConfig
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError
from wicexp.io.files import write_json
from wicexp.io.outputs import check_outputs
from wicexp.models.bilm.config import BiLMConfig
from wicexp.runs.inputs import corpus_locations, prepare_corpus
from wicexp.runs.jobs import train_config

FORMAT = 2
_DEFAULT_MODELS = ("bilm_joint", "bilm_joint_small")
_TRAIN_SECONDS = 30
_SECONDS_IN_ALL = 10


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    options = _parser().parse_intermixed_args(arguments)
    config = _config(options)
    if options.json:
        check_outputs([options.json], _inputs(config))

    results = []
    with config.cache_as_default():
        for result, table in _measurements(options, config):
            results.append(result)
            print(f"\n{table}\n", flush=True)
            if options.json:
                write_json(options.json, FORMAT, {"benchmark": options.what, "results": results})
    failed = [result["part"] for result in results if "error" in result or not result.get("passed", True)]
    if failed:
        raise WicexpError(f"These parts failed: {', '.join(failed)}. The results of the others are valid.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("wicexp bench", description="Measure speed. Run nothing else meanwhile.")
    parser.add_argument("what", choices=["train", "encode", "host", "prepare", "all"])
    parser.add_argument(
        "settings",
        nargs="*",
        metavar="key=value",
        help=f"as for train; without model=, {' and '.join(_DEFAULT_MODELS)} in turn",
    )
    parser.add_argument(
        "--seconds",
        type=count,
        help=f"how long to time each way to train (default {_TRAIN_SECONDS}; all: {_SECONDS_IN_ALL})",
    )
    parser.add_argument("--pairs", type=count, help="encode with model_dir: only so many of the task's pairs")
    parser.add_argument("--repeat", type=count, default=1, help="prepare: also measure this many copies of the corpus")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    return parser


def _config(options: argparse.Namespace) -> TrainConfig | EvaluateConfig:
    """Build the settings of `evaluate` for encoding with a saved model, and otherwise those of `train`."""
    if options.what == "encode" and _sets_any(options.settings, "model_dir"):
        return compose_job(EvaluateConfig, options.settings, {})
    return train_config(options.settings)


def _sets_any(settings: list[str], *keys: str) -> bool:
    return any(setting.partition("=")[0] in keys for setting in settings)


def _inputs(config: TrainConfig | EvaluateConfig) -> list[Path]:
    """Return the corpus, the tasks' data and the model that the benchmark reads."""
    from wicexp.models import store

    inputs = corpus_locations(config)
    for task in config.tasks:
        path = getattr(task, "path", None)
        if path:
            inputs.append(user_path(path))
    if config.model_dir:
        inputs += store.model_files(config.model_dir)
    return inputs


def _measurements(
    options: argparse.Namespace, config: TrainConfig | EvaluateConfig
) -> Iterator[tuple[Measurement, str]]:
    """Yield each result with its table. PyTorch is imported only for the benchmarks that need it."""
    if isinstance(config, EvaluateConfig):
        result = _measure_pretrained(config, options.pairs)
        yield result, speed_table(result)
    elif options.what == "all":
        from wicexp.cli.bench.everything import bench_everything

        for result in bench_everything(options.settings, options.seconds or _SECONDS_IN_ALL):
            yield result, part_table(result)
    elif options.what == "prepare":
        from wicexp.cli.bench.prepare import bench_preparation

        result = bench_preparation(config, options.repeat)
        yield result, preparation_table(result)
    else:
        configs = [config]
        if not _sets_any(options.settings, "model", "experiment", "model_dir"):
            configs = [train_config([f"model={model}", *options.settings]) for model in _DEFAULT_MODELS]
        for model_config in configs:
            result = _measure_bilm(model_config, options)
            yield result, host_summary(result) if options.what == "host" else speed_table(result)


def _measure_pretrained(config: EvaluateConfig, most_pairs: int | None) -> Measurement:
    from wicexp.cli.bench.encode import benchmark_uses
    from wicexp.cli.bench.pretrained import bench_pretrained
    from wicexp.nn.devices import usable_device

    text_name, uses = benchmark_uses(config)
    if most_pairs:
        uses = uses[: 2 * most_pairs]
    return bench_pretrained(config.model_dir, uses, text_name, usable_device(config.device), config.precision)


def _measure_bilm(config: TrainConfig, options: argparse.Namespace) -> Measurement:
    if not isinstance(config.model, BiLMConfig):
        raise WicexpError(f"This benchmark measures a biLM, and {config.model.name} is not one.")
    from wicexp.cli.bench.encode import bench_encoding, benchmark_uses
    from wicexp.cli.bench.host import bench_host
    from wicexp.cli.bench.train import bench_training, has_plain_baseline

    if options.what == "encode" and not has_plain_baseline(config.model):
        raise WicexpError("The benchmark of encoding has a baseline only for word-level biLMs without a dense layer.")
    corpus = prepare_corpus(config)
    if options.what == "train":
        return bench_training(config, corpus, options.seconds or _TRAIN_SECONDS)
    if options.what == "host":
        return bench_host(config, corpus.folder)
    text_name, uses = benchmark_uses(config)
    return bench_encoding(config, corpus, uses, text_name)
