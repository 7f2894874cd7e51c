"""Moved to wicexp.models.pretraining.negatives."""

from wicexp.models.pretraining.negatives import NegativeSampler

__all__ = ["NegativeSampler"]
