"""The items that `training_step` and `validation_step` receive when a model trains on a corpus."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from typing_extensions import TypeVar

from wicexp.data.text.vocabulary import PAD, UNK
from wicexp.nn.batches import AnyBatch, Batch
from wicexp.nn.characters import Spellings

# A `FixedBatch` is padded to multiples of these sizes, so that only a few shapes occur.
_STEPS_MULTIPLE = 8
_VOCABULARY_MULTIPLE = 2048

Layout = TypeVar("Layout", bound=AnyBatch, default=Batch, covariant=True)
"""The type of an item's `batch`. It is `Batch` for every model but a biLM with a character CNN."""


class BatchOptions(NamedTuple):
    """What a biLM asks of the corpus's data module beyond plain batches."""

    negatives: int | None = None
    """The size of each step's negative sample, for a sampled softmax."""
    spell: Callable[[Sequence[str]], Spellings] | None = None
    """The function that spells words, for a character CNN."""
    fixed_shapes: bool = False
    """Whether each training batch also comes as a `FixedBatch`."""


class FixedBatch(NamedTuple):
    """A training batch padded to one of a few shapes, so that a CUDA graph can replay its step.

    The fields mean the same as in `Batch` and `TrainingBatch`. `words` is padded to the length steps * batch.
    """

    ids: Tensor
    places: Tensor
    words: Tensor
    loss_weights: Tensor
    """The weight of each word in the mean loss, which is 0 for padding."""
    vocabulary: Tensor
    log_probs: Tensor


class TrainingBatch(NamedTuple, Generic[Layout]):
    """The item that `training_step` is given. Most models need only `batch`, or `batch.padded()`.

    A biLM with a sampled softmax gets a small vocabulary for each step, the same on all ranks, and the ids in `batch`
    then index `vocabulary`. That keeps the gradients of its embedding matrices dense and of one shape everywhere.
    For any other model the ids are those of the corpus's `Vocabulary`.

    Attributes:
        batch: This device's examples, already on the device.
        vocabulary: The corpus's id for each id in `batch`. Under a sampled softmax it lists the padding and the
            markers, then the negative samples, then the step's other words.
        log_probs: The log probability of being sampled, for each word of `vocabulary[3:]`, which skips the padding
            and the markers. None under a full softmax.
        negatives: The number of negative samples, or 0.
        step_tokens: The number of words in the whole step, over all ranks and accumulated batches.
        ends_step: Whether this is the last of the step's accumulated batches.
        seed: A seed that differs for each step, rank and accumulated batch. `wicexp train` seeds PyTorch with it.
        fixed: The same batch in padded shapes, under `trainer.kernel=graph`.
    """

    batch: Layout
    vocabulary: Tensor
    log_probs: Tensor | None
    negatives: int
    step_tokens: int
    ends_step: bool
    seed: int = 0
    fixed: FixedBatch | None = None


class ValidationBatch(NamedTuple, Generic[Layout]):
    """The item that `validation_step` is given.

    Attributes:
        batch: This device's examples, already on the device. It is never empty.
        source: The name of the corpus source that the examples come from.
        is_repeat: Whether another rank has this example too. That happens only where a batch has fewer examples than
            there are ranks, much as `DistributedSampler` pads. Skip such a batch for an exact sum.
    """

    batch: Layout
    source: str
    is_repeat: bool = False


def pin_memory(item: TrainingBatch[AnyBatch]) -> TrainingBatch[AnyBatch]:
    """Copy the tensors that will go to the GPU into page-locked memory."""
    if item.fixed:
        return item._replace(fixed=FixedBatch._make(tensor.pin_memory() for tensor in item.fixed))
    return item._replace(
        batch=item.batch.moved(Tensor.pin_memory),
        vocabulary=item.vocabulary.pin_memory(),
        log_probs=None if item.log_probs is None else item.log_probs.pin_memory(),
    )


def add_fixed_shapes(item: TrainingBatch[AnyBatch], corpus_vocabulary_size: int) -> TrainingBatch[AnyBatch]:
    """Return the item with `fixed` filled in. The step's vocabulary is padded with distinct, unused corpus words."""
    assert item.log_probs is not None
    batch = item.batch
    _, steps, batch_size = batch.ids.shape
    word_count = len(batch.words)
    extra_steps = -steps % _STEPS_MULTIPLE  # -n % m is the distance from n up to the next multiple of m.
    extra_words = (steps + extra_steps) * batch_size - word_count

    is_unused = np.ones(corpus_vocabulary_size, bool)
    is_unused[item.vocabulary.numpy()] = False
    filler_count = -len(item.vocabulary) % _VOCABULARY_MULTIPLE
    fillers = torch.from_numpy(np.flatnonzero(is_unused)[:filler_count])

    # In `ids.flatten()`, padding the first direction moves every position of the second direction further on.
    places = batch.places + torch.tensor([0, extra_steps * batch_size])
    fixed = FixedBatch(
        ids=functional.pad(batch.ids, (0, 0, 0, extra_steps), value=PAD),
        places=functional.pad(places, (0, 0, 0, extra_words)),
        words=functional.pad(batch.words, (0, extra_words), value=UNK),
        loss_weights=functional.pad(torch.full((word_count,), 1 / word_count), (0, extra_words)),
        vocabulary=torch.cat([item.vocabulary, fillers]),
        log_probs=functional.pad(item.log_probs, (0, len(fillers))),
    )
    return item._replace(fixed=fixed)
