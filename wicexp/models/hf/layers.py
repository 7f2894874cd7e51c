"""Run a transformer only up to the highest layer that is needed."""

from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from transformers import PreTrainedModel


class _Recording(NamedTuple):
    """The inputs of the blocks that a forward pass has reached, and how many of them are needed."""

    states: list[Tensor]
    needed_count: int


_recording: ContextVar[_Recording | None] = ContextVar("recording", default=None)


class _RecordedEnough(Exception):
    """Raised by a hook, to end the forward pass."""


class LayerReader:
    """Gives a transformer's states layer by layer, where state k is the input of block k.

    Hooks record the blocks' inputs, and end the forward pass early. The constructor checks on `trial_ids` that the
    recorded inputs equal the network's `hidden_states`. If they do not, the whole network always runs.
    """

    def __init__(self, network: "PreTrainedModel", trial_ids: Tensor) -> None:
        self._network = network
        self._can_stop_early = False
        all_states = self.states(trial_ids, mask=None)
        self.blocks = _find_blocks(network, block_count=len(all_states) - 1)
        for block in self.blocks:
            block.register_forward_pre_hook(_record_input, with_kwargs=True)
        recorded = self._first_states(trial_ids, mask=None, count=len(self.blocks))
        reached_every_block = len(recorded) == len(self.blocks)
        self._can_stop_early = reached_every_block and all(
            isinstance(state, Tensor) and torch.equal(state, expected)
            for state, expected in zip(recorded, all_states, strict=False)
        )

    def states(self, ids: Tensor, mask: Tensor | None, last_layer: int | None = None) -> Sequence[Tensor]:
        """Return the (batch, length, width) states from layer 0 up to at least `last_layer` (default: all layers)."""
        if self._can_stop_early and last_layer is not None and last_layer < len(self.blocks):
            return self._first_states(ids, mask, last_layer + 1)
        return self._network(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states

    def _first_states(self, ids: Tensor, mask: Tensor | None, count: int) -> list[Tensor]:
        """Run the network until the inputs of `count` blocks have been recorded, and return those inputs."""
        recording = _Recording(states=[], needed_count=count)
        token = _recording.set(recording)
        try:
            with suppress(_RecordedEnough):
                self._network(input_ids=ids, attention_mask=mask)
        finally:
            _recording.reset(token)
        return recording.states


def _find_blocks(network: nn.Module, block_count: int) -> list[nn.Module]:
    """Return the network's first `ModuleList` of length `block_count`, or an empty list if there is none."""
    for module in network.modules():
        if isinstance(module, nn.ModuleList) and len(module) == block_count:
            return list(module)
    return []


def _record_input(block: nn.Module, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    """Record a block's input, as a forward pre-hook, and end the pass once enough inputs are recorded."""
    recording = _recording.get()
    if recording is None:
        return
    state = arguments[0] if arguments else keywords.get("hidden_states")
    recording.states.append(state)  # type: ignore[arg-type]  # LayerReader checks that this is a tensor.
    if len(recording.states) == recording.needed_count:
        raise _RecordedEnough
