"""Moved to wicexp.models.pretraining.datamodule."""

from wicexp.models.pretraining.datamodule import CorpusDataModule

__all__ = ["CorpusDataModule"]
