"""A training that must succeed."""

from support.running import succeed


def train(*arguments):
    return succeed("train", *arguments)
