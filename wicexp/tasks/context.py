"""What a run gives each of its tasks: the settings outside the group `task`, and vectors through the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wicexp.data.paths import Paths
from wicexp.data.text.uses import Pair, Use
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.states import states_in
from wicexp.models.use_vectors import cached_use_vectors
from wicexp.similarity.choice import NEED_LABELS, similarities_in
from wicexp.similarity.fitted import Similarity
from wicexp.training.config import EngineConfig


@dataclass
class TaskContext:
    """The run's settings that lie outside the group `task`. A task reads them from `self.context`.

    Attributes:
        paths: The folders of the data and of the cache.
        seed: The setting `seed`.
        state: The setting `state`.
        similarity: The setting `similarity`, as it was given. Under similarity=saved, the model's `Similarity`.
        C: The setting `C`: "auto", a number, or a list of numbers.
        control_seed: The seed of the baseline encoders ("controls"), such as the untrained network. Only a sweep sets
            this seed. If it is None, no baseline encoders are scored.
        is_tuned: Whether the encoder has learned from labelled pairs.
        engine: The trainer's settings, for a task that trains something itself.
        run_folder: The run folder, for a task that trains.
        checkpoints: The folder for the checkpoints of a task that trains.
        report: A function of a step and metrics, which logs the progress of a task that trains.
        selected_state: The state whose cosine did best on an earlier task of labelled pairs in this run.
        saved_states: The states that the model's own similarity compares.
    """

    paths: Paths = field(default_factory=lambda: Paths(data_dir=None, cache_dir=None, offline=False), repr=False)
    seed: int = 0
    state: str = "all"
    similarity: object = "all"
    C: str | float | list[float] = "auto"
    control_seed: int | None = field(default=None, repr=False)
    is_tuned: bool = field(default=False, repr=False)
    engine: EngineConfig = field(default_factory=EngineConfig, repr=False)
    run_folder: Path | None = field(default=None, repr=False)
    checkpoints: Path | None = field(default=None, repr=False)
    report: Callable[[int, dict[str, float]], None] | None = field(default=None, repr=False)
    selected_state: str | None = field(default=None, repr=False)
    saved_states: Sequence[str] = field(default=(), repr=False)

    def vectors(
        self, encoder: Encoder, pairs: Sequence[Pair] | Sequence[Use], states: Sequence[str] | None = None
    ) -> dict[str, Vectors]:
        """Encode the target words of pairs or of single uses. Vectors that the cache has are not computed again.

        Args:
            encoder: The encoder that is scored.
            pairs: `Pair`s, or single `Use`s.
            states: The states to encode (default: the states that the setting `state` asks for).

        Returns:
            For each state, a (pairs, 2, width) array for pairs, or a (uses, width) array for uses.
        """
        if states is None:
            states = self.states(encoder)
        uses: list[Use] = []
        for item in pairs:
            if isinstance(item, Use):
                uses.append(item)
            elif isinstance(item, Pair):
                uses.extend(item.uses)
            else:
                raise WicexpError(f"context.vectors takes wicexp.Pair or wicexp.Use, and was given {item!r:.60}.")
        has_single_uses = any(isinstance(item, Use) for item in pairs)
        has_pairs = any(isinstance(item, Pair) for item in pairs)
        if has_single_uses and has_pairs:
            raise WicexpError("context.vectors takes either pairs or uses, and was given both. Call it once for each.")

        vectors = cached_use_vectors(encoder, uses, states, self.paths.cache_folder)
        if has_single_uses:
            return vectors
        return {state: rows.reshape(len(pairs), 2, rows.shape[1]) for state, rows in vectors.items()}

    def states(self, encoder: Encoder) -> list[str]:
        """Return the states that the setting `state` asks for, or all the encoder's states if any is missing."""
        asked = states_in(self.state)
        if asked and set(asked) <= set(encoder.states):
            return asked
        return list(encoder.state_widths)

    def candidate_states(self, encoder: Encoder, *, cheap_only: bool = False) -> list[str]:
        """Return the states to evaluate. The first state is reported when there is no dev split.

        A state that the user named is returned alone. Failing that, so is a state that an earlier task of pairs
        selected. Otherwise the list starts with the state of the model's similarity, or else with the encoder's
        default state, and the other states follow.

        `cheap_only` is for tasks with many items. It leaves out the costly states, and returns the first state alone
        if more than one other state remains.
        """
        asked = [state for state in states_in(self.state) if state in encoder.states]
        if asked:
            return asked[:1]
        if self.selected_state is not None and self.selected_state in encoder.states:
            return [self.selected_state]

        cheap_states = [state for state in encoder.state_widths if state not in encoder.costly_states]
        saved_states = [state for state in self.saved_states if state in cheap_states]
        first = saved_states[0] if saved_states else encoder.default_state
        if not cheap_only:
            others = [state for state in encoder.state_widths if state != first]
            return [first, *others]
        others = [state for state in cheap_states if state != first]
        return [first, *others] if len(others) <= 1 else [first]

    def similarities(self) -> list[Similarity]:
        """Return the similarities of the setting `similarity` that can score without labelled pairs to fit on.

        Returns:
            The similarities. Each maps (pairs, 2, width) vectors to (pairs,) scores. Under similarity=all,
            cosine comes first, since a task without a dev split reports its first system.
        """
        asked = similarities_in(self.similarity)
        usable = [similarity for similarity in asked if similarity.is_fitted or similarity.kind not in NEED_LABELS]
        if not usable:
            raise WicexpError(f"similarity={self.similarity} needs labelled pairs to fit on. Here, give cosine or dot.")
        if self.similarity == "all":
            usable.sort(key=lambda similarity: 0 if similarity.kind == "cosine" else 1)
        return usable

    def unsupervised_similarities(self) -> list[Similarity]:
        """Return the similarities that the user named and that have no weights to fit, or cosine if there are none."""
        asked = [] if self.similarity in ("all", "saved") else similarities_in(self.similarity)
        without_weights = [similarity for similarity in asked if similarity.kind not in NEED_LABELS]
        return without_weights or similarities_in("cosine")

    def controls(self, encoder: Encoder) -> dict[str, Encoder]:
        """Return the weaker encoders that a sweep scores as baselines, by their names. Other jobs have none."""
        if self.control_seed is None:
            return {}
        return encoder.controls(self.control_seed)

    def encoders(self, encoder: Encoder) -> list[tuple[dict[str, str], Encoder]]:
        """Return (params, encoder) for the encoder and for each of its `controls`. The params go into the records."""
        encoders: list[tuple[dict[str, str], Encoder]] = [({}, encoder)]
        for name, control in self.controls(encoder).items():
            encoders.append(({"control": name}, control))
        return encoders
