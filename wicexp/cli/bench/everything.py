"""`wicexp bench all`: each check and each timing in a process of its own, so that a fault loses one result."""

from collections.abc import Callable, Iterator
from functools import partial

from wicexp.cli.bench.encode import bench_encoding, benchmark_uses
from wicexp.cli.bench.host import bench_host
from wicexp.cli.bench.learning import learning_curve, seconds_to
from wicexp.cli.bench.measure import Measurement, in_fresh_process
from wicexp.cli.bench.pretrained import bench_pretrained
from wicexp.cli.bench.train import bench_training, bilm_config
from wicexp.config.schema import TrainConfig
from wicexp.data.corpus.shards import Corpus
from wicexp.runs.inputs import prepare_corpus
from wicexp.runs.jobs import train_config
from wicexp.training.hardware import Hardware

_BERT = "hf:google-bert/bert-base-uncased"
_USES_ON_A_CPU = 1000


def bench_everything(settings: list[str], seconds: int) -> Iterator[Measurement]:
    """Yield each check and each timing. `seconds` is for each timing of a step, and a CPU gets less work."""
    device = Hardware.choose(train_config(settings).trainer).accelerator
    is_gpu = device == "cuda"
    char_config = train_config([*settings, "model=bilm_char"])
    settings = ["model=bilm_joint" if is_gpu else "model=bilm_joint_small", *settings]
    config = train_config(settings)
    corpus = prepare_corpus(config)
    text_name, uses = benchmark_uses(config)
    pretrained_uses = uses if is_gpu else uses[:_USES_ON_A_CPU]

    def learning() -> Measurement:
        configs = {
            "plain step": train_config([*settings, "trainer.kernel=torch"]),
            "default": config,
            "experiment=gpu": train_config(["experiment=gpu", *settings]),
        }
        runs = {}
        for name, run_config in configs.items():
            runs[name], _ = in_fresh_process(learning_curve, run_config, corpus.folder, 3 * seconds)
        target = runs["plain step"]["curve"][-1]["perplexity"]
        for run in runs.values():
            run["seconds"] = seconds_to(target, run["curve"])
        return {"target": target, "runs": runs}

    benchmarks: dict[str, Callable[[], Measurement]] = {
        "check": lambda: in_fresh_process(_check_fast_step, config, corpus)[0],
        "host": partial(bench_host, config, corpus.folder),
        "train": partial(bench_training, config, corpus, seconds),
        "characters": lambda: bench_training(char_config, prepare_corpus(char_config), seconds),
        "learning": learning,
        "encode": partial(bench_encoding, config, corpus, uses, text_name),
        "elmo": partial(bench_pretrained, "elmo:small", pretrained_uses, text_name, device, "32"),
        "transformer": partial(
            bench_pretrained, _BERT, pretrained_uses, text_name, device, "bf16" if is_gpu else "int8"
        ),
    }
    for name, benchmark in benchmarks.items():
        try:
            yield {"part": name, **benchmark()}
        except Exception as error:
            yield {"part": name, "error": f"{type(error).__name__}: {str(error)[:2000]}"}


def _check_fast_step(config: TrainConfig, corpus: Corpus) -> Measurement:
    """Run the check that a GPU runs on first use, whatever answer is cached."""
    from wicexp.models.bilm.fast.check import StepCheck
    from wicexp.models.bilm.training import BiLMTraining

    module = BiLMTraining(bilm_config(config), config.training_context(), corpus).module()
    hardware = Hardware.choose(config.trainer)
    check = StepCheck(
        module_class=type(module),
        hyperparameters=dict(module.hparams),
        corpus=corpus,
        device=hardware.device,
        precision=hardware.precision,
        clips_gradients=True,
        batch_size=config.data.batch_size,
        accumulates_gradients=config.trainer.accumulate_grad_batches > 1,
    )
    fault = check.compare()
    return {"passed": fault is None, "fault": fault}
