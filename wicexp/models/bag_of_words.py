"""The bag of words."""

from wicexp.models.encoder import AveragedVectors as AveragedVectors
