"""The loss on sense-tagged words: the input batch, the default loss, and a wrapper for `model.loss`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

from wicexp.components.component import Component
from wicexp.data.text.uses import Use
from wicexp.errors import WicexpError
from wicexp.models.sense.sense_vocabulary import NO_SUPERSENSE

COSINE_SCALE = 12
"""The logits for each unit of cosine, which is the inverse of the temperature."""
_MASKED_LOGIT = -1e4  # This value is finite in fp16 too.


@dataclass(frozen=True, eq=False)
class SenseBatch:
    """The sense-tagged words of one device's batch, which are the input of a sense-tuning loss.

    The candidates are all the senses that the training data has for the batch's lemmas. Synonyms are one candidate.
    The first candidate is a placeholder that is correct for no word.

    Attributes:
        vectors: (words, width). Each word's unit vector from the head, with gradients.
        labels: (words,). The index of each word's correct candidate.
        sense_ids: (words,). A number for each word's sense, which is the same in every batch and for synonyms.
        weights: (words,). 1 for a sense with up to ten uses in the training data, and less for a commoner sense.
        uses: Each word in its sentence.
        candidates: (candidates, width). The learned unit vector of each candidate sense, with gradients.
        candidate_keys: A WordNet key or your own name for each candidate. The placeholder's key is empty.
        lemma_mask: (words, candidates). Whether the candidate is a sense of the word's own lemma.
        supersenses: (words,). Each word's coarse class in WordNet, from 0 to 44, or 45 for a sense outside WordNet.
        supersense_vectors: (46, width). The learned unit vector of each coarse class, with gradients.
        supersense_weight: The setting `model.classes`.
    """

    vectors: Tensor
    labels: Tensor
    sense_ids: Tensor
    weights: Tensor
    uses: list[Use]
    candidates: Tensor
    candidate_keys: list[str]
    lemma_mask: Tensor
    supersenses: Tensor
    supersense_vectors: Tensor
    supersense_weight: float

    def __repr__(self) -> str:
        words, width = self.vectors.shape
        return f"<SenseBatch of {words} words and {len(self.candidates)} candidates, of width {width}>"


def sense_loss(batch: SenseBatch) -> Tensor:
    """Compute the default loss of sense tuning, which draws each word towards the vector of its sense.

    It adds three cross-entropies over scaled cosines: among all the batch's candidates, among the senses of the word's
    own lemma, and among WordNet's coarse classes.

    Args:
        batch: The tagged words and their candidate senses.

    Returns:
        Each word's loss, as (words,), already multiplied by `batch.weights`.
    """
    logits = _logits(batch.vectors, batch.candidates)
    in_batch = functional.cross_entropy(logits, batch.labels, reduction="none")
    lemma_logits = logits.masked_fill(~batch.lemma_mask, _MASKED_LOGIT)
    in_lemma = functional.cross_entropy(lemma_logits, batch.labels, reduction="none")
    supersense_logits = _logits(batch.vectors, batch.supersense_vectors)
    coarse = functional.cross_entropy(
        supersense_logits, batch.supersenses, reduction="none", ignore_index=NO_SUPERSENSE
    )
    return batch.weights * (in_batch + in_lemma + batch.supersense_weight * coarse)


def _logits(vectors: Tensor, candidates: Tensor) -> Tensor:
    return (COSINE_SCALE * vectors @ candidates.T).float()


class CustomLoss(nn.Module):
    """A user's function, class or object from `model.loss`, with checks of the returned losses.

    A loss that is an nn.Module becomes a submodule, so its parameters are trained and go into the checkpoints.
    """

    def __init__(self, component: Component, width: int) -> None:
        """Build the loss. If a class's constructor has a parameter `width`, pass the width of the head's vectors."""
        super().__init__()
        self._name = component.name
        self.loss: Callable[[SenseBatch], object]
        if inspect.isclass(component.target):
            self.loss = component.build(**_offered_arguments(component, width))
        elif component.is_factory:
            # `build(batch)` calls the function with the batch and the configured arguments.
            self.loss = component.build
        else:
            self.loss = component.target
        if not callable(self.loss):
            raise WicexpError(f"model.loss: {self._name} cannot be called on a batch. Give it a method forward(batch).")

    @staticmethod
    def check(component: Component) -> None:
        """Refuse arguments that the loss does not take, before any data is read."""
        if inspect.isclass(component.target):
            component.check(**_offered_arguments(component, width=1))
        else:
            component.check("batch")

    def forward(self, batch: SenseBatch) -> Tensor:
        """Return each word's loss, as (words,). The user's loss is not called on a batch without tagged words."""
        # DDP needs a gradient for every parameter. Adding this zero covers the parameters that the loss ignores.
        zero = 0 * (batch.candidates.sum() + sum(weights.sum() for weights in self.parameters()))
        if not batch.uses:
            return zero.expand(0)
        return self._checked(self.loss(batch), batch) + zero

    def _checked(self, losses: object, batch: SenseBatch) -> Tensor:
        """Return `losses` if it is a finite, differentiable tensor of shape (words,), and otherwise raise an error."""
        subject = f"The loss {self._name}"
        shape = (len(batch.uses),)
        expected = f"It must give a tensor with a loss for each word of the batch: {shape}."
        if not isinstance(losses, Tensor):
            raise WicexpError(f"{subject} returned {type(losses).__name__}. {expected}")
        if losses.shape != shape:
            raise WicexpError(f"{subject} returned the shape {tuple(losses.shape)}. {expected}")
        if not losses.requires_grad:
            raise WicexpError(f"{subject} returned a tensor without gradients. Compute it from batch.vectors.")
        # If the vectors are not finite, the training has diverged, which the engine reports.
        if not losses.isfinite().all() and batch.vectors.isfinite().all():
            raise WicexpError(f"{subject} returned NaN or infinite numbers for finite vectors. All must be finite.")
        return losses


def _offered_arguments(component: Component, width: int) -> dict[str, int]:
    return {"width": width} if component.takes("width") else {}
