"""The corpora that a job reads. A run folder must lie outside them, or later jobs would read its files as text."""

from pathlib import Path

from wicexp.config.schema import RunConfig, TrainConfig
from wicexp.data.corpus.prepare import prepare
from wicexp.data.corpus.shards import Corpus
from wicexp.data.corpus.sources import find_sources
from wicexp.data.paths import user_path
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.vocabulary import Vocabulary
from wicexp.io.outputs import check_outputs

_FILES_OF_A_RUN = ("model/vocab.txt", "predictions/dev.csv", "metrics.csv", "results.json", "report.html")
"""One file of each kind that a corpus's glob might match."""
_CORPORA_IN_DATA_DIR = ("wikipedia", "books")


def prepare_corpus(config: TrainConfig) -> Corpus:
    """Give the corpus that a training with this config reads, and make its shards if they are missing."""
    check_job_outputs(config, has_run_folder=False)
    with config.cache_as_default():
        continues_pretraining = config.model_dir and not config.model.is_tuned
        words = _words_of_starting_model(config) if continues_pretraining else None
        sources = find_sources(config.data, config.paths)
        return prepare(sources, config.data, config.paths.cache_folder, words)


def corpus_locations(config: RunConfig) -> list[Path]:
    """List the files, folders and globs of all the text that a job's settings name."""
    locations: list[str | None] = [location for task in config.tasks for location in task.corpus_locations()]
    if isinstance(config, TrainConfig):
        locations += [config.data.path, config.data.books_path]
        sense_tagged_corpora = getattr(config.model, "tagged", ())  # Only sense tuning has this key.
        locations += [name for name in sense_tagged_corpora if name != "semcor"]
    paths = [user_path(location) for location in locations if location]
    if config.paths.data_dir:
        paths += [user_path(config.paths.data_dir) / name for name in _CORPORA_IN_DATA_DIR]
    return paths


def check_job_outputs(config: RunConfig, *, has_run_folder: bool = True) -> None:
    """Refuse a run folder, or a cache that the user named, inside a corpus."""
    corpora = corpus_locations(config)
    if has_run_folder:
        check_outputs([], corpora, folders=[config.run_folder])
        check_outputs([config.run_folder / name for name in _FILES_OF_A_RUN], corpora)
    if "cache_dir" in config.overridden_keys:
        check_outputs([], corpora, folders=[config.paths.cache_folder])


def _words_of_starting_model(config: TrainConfig) -> tuple[Vocabulary, Tokenizer]:
    """Return the vocabulary and the tokenizer of the model in `model_dir`, which continued pretraining keeps."""
    from wicexp.models import store
    from wicexp.models.bilm.encoder import BiLMEncoder
    from wicexp.models.custom.starting_model import StartingModel

    encoder = store.load_encoder(store.fetch_model(config.model_dir, config.paths))
    if isinstance(encoder, BiLMEncoder):
        return encoder.vocabulary, encoder.tokenizer
    return StartingModel(config.model_dir, config.run_folder, config.paths).words
