"""Each notice appears once in a sweep."""

import logging

import pytest
from support.running import QUIET, succeed

from wicexp.runs.notices import each_notice_once, shown_notices_file, skipping_notices_in

CORPUS_LOG = logging.getLogger("wicexp.data.corpus.prepare")
TRAINING_LOG = logging.getLogger("wicexp.training.engine")


@pytest.fixture
def shown(monkeypatch):
    """The messages that reach the second of two handlers."""
    messages = []
    handlers = [logging.Handler(), logging.Handler()]
    handlers[0].emit = lambda record: None
    handlers[1].emit = lambda record: messages.append(record.getMessage())
    logger = logging.getLogger("wicexp")
    monkeypatch.setattr(logger, "handlers", handlers)
    level = logger.level
    logger.setLevel(logging.INFO)
    yield messages
    logger.setLevel(level)


def test_a_repeated_notice_is_dropped_and_another_is_shown(shown):
    with each_notice_once():
        for words in (10, 10, 20):
            CORPUS_LOG.info(f"The corpus:\n  {words} words")
            TRAINING_LOG.warning("A warning.")
    assert shown == ["The corpus:\n  10 words", "A warning.", "The corpus:\n  20 words"]


def test_progress_and_errors_are_shown_for_every_job(shown):
    with each_notice_once():
        for _ in range(2):
            TRAINING_LOG.info("Training")
            CORPUS_LOG.error("Failed")
    assert shown == ["Training", "Failed"] * 2


def test_a_later_sweep_shows_its_notices_again(shown):
    for _ in range(2):
        with each_notice_once():
            CORPUS_LOG.info("A notice.")
    CORPUS_LOG.info("A notice.")
    assert shown == ["A notice."] * 3


def test_another_process_skips_the_notices_in_the_sweeps_file(shown, tmp_path):
    with each_notice_once():
        CORPUS_LOG.info("First.")
        (tmp_path / "copy").write_bytes(shown_notices_file().read_bytes())
    with skipping_notices_in(tmp_path / "copy"):
        CORPUS_LOG.info("First.")
        CORPUS_LOG.info("Second.")
    assert shown == ["First.", "Second."]


def test_a_grid_warns_once_of_a_setting_without_effect(trained):
    grid = ["-m", f"model_dir={trained}", "state=hidden,predictor", "similarity=cosine", "C=2"]
    log = succeed("evaluate", *grid, "task=sample_pairs", *QUIET, "run_dir=grid").err
    assert log.count("C has no effect on sample_pairs") == 1


@pytest.mark.parametrize("C", ["C=2", "C=0.2,2"])
def test_a_cosine_job_does_not_warn_of_the_C_that_is_meant_for_another_job(trained, sample_as_wic, C):
    grid = ["-m", f"model_dir={trained}", "state=hidden", "similarity=cosine,weighted", C]
    assert "no effect" not in succeed("evaluate", *grid, *QUIET, "run_dir=grid").err
