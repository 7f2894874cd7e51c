"""The items that `training_step` and `validation_step` receive when a model trains on a corpus."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple

from torch import Tensor
from typing_extensions import TypeVar

from wicexp.nn.batches import AnyBatch, Batch
from wicexp.nn.characters import Spellings

Layout = TypeVar("Layout", bound=AnyBatch, default=Batch, covariant=True)
"""The type of an item's `batch`. It is `Batch` for every model but a biLM with a character CNN."""


class BatchOptions(NamedTuple):
    """What a biLM asks of the corpus's data module beyond plain batches."""

    negatives: int | None = None
    """The size of each step's negative sample, for a sampled softmax."""
    spell: Callable[[Sequence[str]], Spellings] | None = None
    """The function that spells words, for a character CNN."""
    stays_on_host: bool = False
    """Whether the module copies each training batch to its device itself."""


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
    """

    batch: Layout
    vocabulary: Tensor
    log_probs: Tensor | None
    negatives: int
    step_tokens: int
    ends_step: bool
    seed: int = 0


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
    return item._replace(
        batch=item.batch.moved(Tensor.pin_memory),
        vocabulary=item.vocabulary.pin_memory(),
        log_probs=None if item.log_probs is None else item.log_probs.pin_memory(),
    )
