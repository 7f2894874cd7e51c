"""The LightningDataModule of a prepared corpus."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from typing_extensions import override

from wicexp.data.corpus.shards import Corpus
from wicexp.data.text.vocabulary import UNK
from wicexp.models.pretraining.batches import BatchOptions, TrainingBatch, ValidationBatch, pin_memory
from wicexp.models.pretraining.negatives import NegativeSampler
from wicexp.nn.batches import AnyBatch, batches_by_length, clip_to_vocabulary, make_batch, spell_batch
from wicexp.nn.characters import Spellings
from wicexp.training.sampler import RandomStream
from wicexp.training.steps import Batches, StepDataModule

_VALIDATION_BATCH_TOKENS = 2500


@runtime_checkable
class ChoosesBatchOptions(Protocol):
    """A LightningModule that needs more than plain batches."""

    def batch_options(self) -> BatchOptions:
        """Return what the data module must add to each batch."""


class _StepVocabulary(NamedTuple):
    """The vocabulary of one step. `TrainingBatch` explains `ids` (as `vocabulary`), `log_probs` and `negatives`."""

    ids: Tensor
    log_probs: Tensor | None
    negatives: int
    words: NDArray[np.int64]
    """The step's tokens, in order, as indices into `ids`."""


class _ValidationExamples(NamedTuple):
    """The examples of one validation batch on one rank."""

    source: str
    indices: NDArray[np.int64]
    is_repeat: bool


class CorpusDataModule(StepDataModule):
    """Serves a prepared corpus as `TrainingBatch` and `ValidationBatch` items.

    A step's batches depend only on the seed and the step number. So two models with the same seed and batch size train
    on the same examples, and a resumed run needs no saved loader state.

    Args:
        corpus: A corpus from `wicexp.prepare`.
        batch_size: The number of examples in a batch on each device.
        seed: The seed of the shuffle and of the negative samples.
        weights: How often an epoch reads each of the corpus's sources, by name. The default is once.
    """

    def __init__(
        self, corpus: Corpus, batch_size: int = 64, seed: int = 0, weights: Mapping[str, float] | None = None
    ) -> None:
        weights = weights or {}
        source_weights = [weights.get(name, 1) for name in corpus.train]
        super().__init__(list(corpus.train.values()), source_weights, batch_size, seed)
        self.corpus = corpus
        self.serve(negatives=None, spell=None)
        self._stays_on_host = False

    @override
    def train_dataloader(self) -> Iterable[object]:
        self._take_batch_options()
        return super().train_dataloader()

    def serve(self, negatives: int | None, spell: Callable[[Sequence[str]], Spellings] | None) -> None:
        """Choose the extras of each batch: `negatives` sampled words, and spellings from `spell`. None omits either."""
        self._sampler = NegativeSampler(self.corpus.counts, negatives) if negatives else None
        self._spell = spell

    @override
    def ready_batches(self, step: int) -> list[TrainingBatch[AnyBatch]]:
        items = self.training_batches(step, self.rank)
        if not self.trainer or self._stays_on_host:
            return items
        device = self.trainer.strategy.root_device
        if device.type != "cuda":
            return items
        with torch.cuda.device(device):
            return [pin_memory(item) for item in items]

    @override
    def transfer_batch_to_device(self, batch: object, device: torch.device, dataloader_idx: int) -> object:
        if self._stays_on_host and isinstance(batch, TrainingBatch):
            return batch
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    @override
    def training_batches(self, step: int, rank: int) -> list[TrainingBatch[AnyBatch]]:
        examples = self.order.examples(step)  # Each row is (shard, index in the shard, length).
        tokens = self._tokens_of(examples)
        lengths = examples[:, 2]
        vocabulary = self._step_vocabulary(tokens, step)
        items = []
        for micro_batch in range(self.accumulate):
            example_mask = np.zeros(len(examples), bool)
            example_mask[self.rows_of(micro_batch, rank)] = True
            token_mask = np.repeat(example_mask, lengths)
            batch = self._make_batch(tokens[token_mask], vocabulary.words[token_mask], lengths[example_mask])
            item = TrainingBatch(
                batch=batch,
                vocabulary=vocabulary.ids,
                log_probs=vocabulary.log_probs,
                negatives=vocabulary.negatives,
                step_tokens=len(tokens),
                ends_step=micro_batch == self.accumulate - 1,
                seed=self.dropout_seed(step, micro_batch, rank),
            )
            items.append(item)
        return items

    @override
    def val_dataloader(self) -> Batches:
        self._take_batch_options()
        return self.validation_batches(self.rank, self.ranks)

    def validation_batches(self, rank: int = 0, ranks: int = 1) -> Batches:
        """Return one rank's share of each validation batch. The batches and their order do not depend on `ranks`."""
        plan = []
        for source, shard in self.corpus.valid.items():
            example_lengths = np.diff(shard.offsets)
            for indices in batches_by_length(example_lengths, _VALIDATION_BATCH_TOKENS):
                if rank < len(indices):
                    plan.append(_ValidationExamples(source, indices[rank::ranks], is_repeat=False))
                else:
                    # The batch has no example left for this rank, which repeats the first to stay in step.
                    plan.append(_ValidationExamples(source, indices[:1], is_repeat=True))
        # Shuffled, so that a validation of only the first few batches has all lengths and sources.
        order = np.random.default_rng(0).permutation(len(plan))
        return Batches([plan[index] for index in order], self._make_validation_batch)

    def _take_batch_options(self) -> None:
        """Ask the Trainer's module what it needs in each batch. The module's `setup` has run by now."""
        if not self.trainer:
            return
        module = self.trainer.lightning_module
        options = module.batch_options() if isinstance(module, ChoosesBatchOptions) else BatchOptions()
        self.serve(options.negatives, options.spell)
        self._stays_on_host = options.stays_on_host
        # The fast step leaves the main thread free while the GPU works. A second thread would only compete with it
        # for Python's interpreter lock.
        self.loads_ahead = not options.stays_on_host

    def _tokens_of(self, examples: NDArray[np.int64]) -> NDArray[np.uint32]:
        """Return the tokens of a step's examples end to end."""
        shard_numbers, indices, lengths = examples.T
        tokens = np.empty(lengths.sum(), np.uint32)
        for number, shard in enumerate(self.corpus.train.values()):
            is_from_shard = shard_numbers == number
            tokens[np.repeat(is_from_shard, lengths)] = shard.joined(indices[is_from_shard])
        return tokens

    def _step_vocabulary(self, tokens: NDArray[np.integer], step: int) -> _StepVocabulary:
        """Draw a step's negative sample, and renumber the step's tokens within the sample and the step's other words.

        Without a sampler, the step's vocabulary is the whole vocabulary of the corpus.
        """
        size = len(self.corpus.vocabulary)
        words = clip_to_vocabulary(tokens, size)
        if not self._sampler:
            return _StepVocabulary(torch.from_numpy(np.arange(size)), log_probs=None, negatives=0, words=words)
        generator = np.random.default_rng([self.seed, RandomStream.NEGATIVES, step])
        sample = self._sampler.sample(generator.random())
        is_other_word = np.zeros(size, bool)
        is_other_word[words] = True
        is_other_word[sample] = False
        other_words = np.flatnonzero(is_other_word)
        padding_and_markers = np.arange(UNK)
        ids = np.concatenate([padding_and_markers, sample, other_words])
        log_probs = self._sampler.log_probs[ids[UNK:] - UNK]
        index_of_id = np.empty(size, np.int64)
        index_of_id[ids] = np.arange(len(ids))
        return _StepVocabulary(
            torch.from_numpy(ids), torch.from_numpy(log_probs), negatives=len(sample), words=index_of_id[words]
        )

    def _make_validation_batch(self, examples: _ValidationExamples) -> ValidationBatch[AnyBatch]:
        shard = self.corpus.valid[examples.source]
        tokens = shard.joined(examples.indices)
        words = clip_to_vocabulary(tokens, len(self.corpus.vocabulary))
        batch = self._make_batch(tokens, words, shard.lengths(examples.indices))
        return ValidationBatch(batch, examples.source, examples.is_repeat)

    def _make_batch(self, tokens: NDArray[np.integer], words: NDArray[np.int64], sizes: NDArray[np.int64]) -> AnyBatch:
        """Build a batch from examples of the given `sizes`.

        `words` has the model's ids. `tokens` has the same text in the shard's ids, which distinguish the spellings of
        unknown words, as a character CNN needs.
        """
        if not self._spell:
            return make_batch(words, sizes)
        spelled_tokens = [self.corpus.spelling(token) for token in tokens.tolist()]
        return spell_batch(spelled_tokens, words, sizes, self._spell)
