"""Predict words with the head of a masked language model."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from wicexp.data.text.uses import Use
from wicexp.models.encoder import Vectors
from wicexp.models.hf.batches import batch_indices, pad_inputs
from wicexp.models.hf.inputs import Subwords, SubwordTokenizer
from wicexp.nn.devices import full_precision

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_BATCH_SUBWORDS = 512


class MaskedLanguageModel:
    """A transformer with its head for masked subwords."""

    def __init__(self, network: "PreTrainedModel", subwords: SubwordTokenizer) -> None:
        self._network = network
        self._subwords = subwords

    def substitutes(self, use: Use) -> tuple[Sequence[str], Vectors]:
        """Return the vocabulary, and each entry's probability at one mask token in the place of the target word."""
        (sentence,) = self._subwords.tokenize([use.words])
        masked_input = self._subwords.masked(sentence, use.focus)
        _, logits = next(self._logits_at_masks([masked_input]))
        # The head may have more outputs than the tokeniser has subwords.
        probabilities = logits[0].softmax(dim=0)[: len(self._whole_words)]
        return self._whole_words, probabilities.cpu().numpy()

    def loss(self, examples: Sequence[Sequence[str]]) -> tuple[float, int]:
        """Mask each subword in turn, and return the summed cross-entropy and the number of subwords."""
        inputs = []
        targets = []
        for sentence in self._subwords.tokenize(examples):
            subword_spans = [(index, index + 1) for index in range(len(sentence.ids))]
            subwords_as_words = Subwords(sentence.ids, subword_spans)
            inputs += [self._subwords.masked(subwords_as_words, index) for index in range(len(sentence.ids))]
            targets += sentence.ids
        batch_losses = []
        for indices, logits in self._logits_at_masks(inputs):
            batch_targets = [targets[index] for index in indices]
            target_log_probs = logits.log_softmax(dim=1)[range(len(indices)), batch_targets]
            batch_losses.append(-target_log_probs.sum())
        return float(sum(batch_losses)), len(targets)

    def _logits_at_masks(self, inputs: list[Subwords]) -> Iterator[tuple[list[int], Tensor]]:
        """Yield the indices of each batch's inputs, and their (inputs, vocabulary) logits at the mask token."""
        device = self._network.device
        for indices in batch_indices(inputs, _BATCH_SUBWORDS):
            batch = [inputs[index] for index in indices]
            ids, attention_mask = pad_inputs(batch, self._subwords.pad_id, device)
            with torch.no_grad(), full_precision(device):
                logits = self._network(ids, attention_mask=attention_mask).logits
            # The only span of each input marks its mask token.
            mask_positions = [start for item in batch for start, _ in item.spans]
            yield indices, logits[range(len(batch)), mask_positions]

    @cached_property
    def _whole_words(self) -> list[str]:
        """Each subword of the vocabulary as a word, or "" if it is a special token or only continues a word."""
        tokenizer = self._subwords.tokenizer
        special_ids = set(tokenizer.all_special_ids)
        # Decoded after another word, a subword that begins a word comes with a space.
        prefix_id = self._subwords.word_ids("a")[0]
        prefix_length = len(tokenizer.decode([prefix_id]))
        texts = tokenizer.batch_decode([[prefix_id, subword_id] for subword_id in range(len(tokenizer))])
        words = []
        for subword_id, text in enumerate(texts):
            spelling = text[prefix_length:]
            begins_word = spelling.startswith(" ") and subword_id not in special_ids
            words.append(spelling.strip() if begins_word else "")
        return words
