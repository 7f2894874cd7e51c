"""Run a transformer only up to the last layer that is read."""

from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

_wanted: ContextVar[tuple[list[Tensor], int] | None] = ContextVar("wanted", default=None)
"""The states so far, and how many are needed."""


class _Enough(Exception):
    pass


class Layers:
    """State k is what block k reads. Where a trial shows that a network is built otherwise, it always runs whole."""

    def __init__(self, network: Any, trial: Tensor) -> None:
        """`trial` is a batch of ids."""
        self._network, self._can_stop = network, False
        whole = self.states(trial, None)
        stacks = (module for module in network.modules() if isinstance(module, nn.ModuleList))
        self.blocks: list[nn.Module] = next((list(stack) for stack in stacks if len(stack) == len(whole) - 1), [])
        for block in self.blocks:
            block.register_forward_pre_hook(_note, with_kwargs=True)
        found = self._up_to(trial, None, len(self.blocks))
        self._can_stop = len(found) == len(self.blocks) and all(
            isinstance(ours, Tensor) and torch.equal(ours, theirs) for ours, theirs in zip(found, whole, strict=False)
        )

    def states(self, ids: Tensor, mask: Tensor | None, last: int | None = None) -> Sequence[Tensor]:
        """From the embeddings to the state `last` at least."""
        if self._can_stop and last is not None and last < len(self.blocks):
            return self._up_to(ids, mask, last + 1)
        return self._network(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states

    def _up_to(self, ids: Tensor, mask: Tensor | None, count: int) -> list[Tensor]:
        found: list[Tensor] = []
        token = _wanted.set((found, count))
        try:
            with suppress(_Enough):
                self._network(input_ids=ids, attention_mask=mask)
        finally:
            _wanted.reset(token)
        return found


def _note(block: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
    if wanted := _wanted.get():
        found, count = wanted
        found.append(arguments[0] if arguments else named.get("hidden_states"))  # type: ignore[arg-type]
        if len(found) == count:
            raise _Enough
