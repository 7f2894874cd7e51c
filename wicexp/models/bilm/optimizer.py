"""The optimisers of the biLM."""

from wicexp.training.optimizer import TableAdam, TableSgd

__all__ = ["TableAdam", "TableSgd"]
