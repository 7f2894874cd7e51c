"""The names of the states that wicexp's encoders give."""

STATES = ("predictor", "hidden")
FURTHER_STATES = ("expected", "context")
"""The states of a biLM that have to be asked for by name."""
MOST_LAYERS = 100


def states_in(state: str) -> list[str]:
    """Return the states that a value of the setting `state` names: none for all, and two for layer9+hidden."""
    if state == "all":
        return []
    return list(dict.fromkeys(state.split("+")))
