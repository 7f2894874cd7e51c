"""Hydra configs, installed as the package wicexp.conf."""
