"""The names of the states that wicexp's encoders give."""

from collections.abc import Iterable

STATES = ("predictor", "hidden")
FURTHER_STATES = ("expected", "context")
"""The optional states of a biLM, which a user has to name."""
MOST_LAYERS = 100


def states_in(state: str) -> list[str]:
    """Split a value of the setting `state`: "layer9+hidden" gives ["layer9", "hidden"], and "all" gives []."""
    if state == "all":
        return []
    return unique_states(state.split("+"))


def unique_states(states: Iterable[str]) -> list[str]:
    """Remove repeated names from a list of states, and keep the order."""
    return list(dict.fromkeys(states))
