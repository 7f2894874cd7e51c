"""The names of the states that wicexp's encoders give."""

STATES = ("predictor", "hidden")
FURTHER_STATES = ("expected", "context")
MOST_LAYERS = 100


def states_in(state: str) -> list[str]:
    """What a value of `state` names: nothing for all, and several as in layer9+hidden."""
    return [] if state == "all" else list(dict.fromkeys(state.split("+")))
