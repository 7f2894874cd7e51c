"""A biLM's training step as two CUDA graphs, with one all-reduce between them.

1. The first graph runs a batch's forward and backward pass, and adds the gradients to one flat buffer. With
   accumulation it is replayed for each batch.
2. With several ranks, the buffer is summed over the ranks. It has the same size on each, since they share the step's
   vocabulary.
3. The second graph updates the weights, and clears the buffer.

On a CPU the same code runs without graphs, so that it can be tested there.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, distributed

from wicexp.models.bilm.fast.dropout import PresetDropout
from wicexp.models.bilm.fast.padding import FixedBatch, FixedVocabulary, count_negatives, pad_batch, pad_vocabulary
from wicexp.models.bilm.network import BiLM, EmbeddingMatrices
from wicexp.models.bilm.optimizer import RowGradients, TableAdam
from wicexp.models.pretraining.batches import TrainingBatch
from wicexp.nn.batches import AnyBatch, Batch
from wicexp.nn.cuda_graphs import CudaGraphs
from wicexp.nn.devices import has_triton
from wicexp.nn.softmax import sampled_losses


class _StepTensors(NamedTuple):
    """The tensors that all batches of a step share. There is one set for each size of the step's vocabulary."""

    vocabulary: FixedVocabulary
    flat_sums: Tensor
    """The buffer that is summed over batches and ranks. The gradients and `loss` are views of it."""
    dense_gradients: list[Tensor]
    row_gradients: list[Tensor]
    """The gradient of the vocabulary's rows in each of the network's embedding matrices."""
    loss: Tensor


class _BatchTensors(NamedTuple):
    """The inputs of the first graph. There is one set for each shape of a batch."""

    batch: FixedBatch
    dropout_masks: list[Tensor]


class FastStep:
    """Trains a biLM on batches that are still on the host. Call `add_gradients` for each batch, and then `update`.

    Args:
        network: The network, already on its device.
        optimizer: Its optimiser, whose learning rates are read at each update.
        max_norm: The norm that the gradients are clipped to, if any.
        dtype: The type of the matrix products. The weights, the cell states and the summed gradients are fp32.
        ranks: The number of processes that share each step.
    """

    def __init__(
        self, network: BiLM, optimizer: TableAdam, *, max_norm: float | None, dtype: torch.dtype, ranks: int
    ) -> None:
        self._optimizer = optimizer
        self._max_norm = max_norm
        self._dtype = dtype
        self._ranks = ranks
        self._device = network.device
        self._graphs = CudaGraphs(self._device)

        # The graphs run a second network that shares the weights' memory. It has its own dropout, and none of the hooks
        # that DDP, under a user's own Trainer, puts on the parameters.
        with torch.device("meta"):
            self._graph_network = BiLM(network.architecture, network.dropout_rate)
        self._graph_network.load_state_dict(network.state_dict(), assign=True)
        self._dropout = PresetDropout(network.dropout_rate)
        self._graph_network.dropout = self._dropout
        self._weight_pairs = list(zip(network.parameters(), self._graph_network.parameters(), strict=True))
        twin_of: dict[Tensor, Tensor] = dict(self._weight_pairs)
        self._dense_weights = [twin_of[weights] for weights in optimizer.dense_weights]

        self._step_tensors: dict[int, _StepTensors] = {}
        self._batch_tensors: dict[tuple[torch.Size, ...], _BatchTensors] = {}
        self._current_step: _StepTensors | None = None
        self._learning_rates = torch.zeros(len(optimizer.param_groups), device=self._device)
        self._batch_loss = torch.zeros((), device=self._device)
        self._step_loss = torch.zeros((), device=self._device)

    def add_gradients(self, item: TrainingBatch[AnyBatch]) -> Tensor:
        """Add a batch's gradients to the step's, and return its share of the mean loss. Calls reuse that tensor."""
        if self._current_step is None:
            self._keep_weights_in_place()
            self._current_step = self._load_vocabulary(item)
        step = self._current_step
        inputs = self._load_batch(item)
        negatives = count_negatives(item)
        key = ("gradients", len(step.vocabulary.ids), negatives, _shapes(inputs.batch))
        self._graphs.run(key, partial(self._forward_and_backward, step, inputs, negatives))
        return self._batch_loss

    def update(self) -> Tensor:
        """Update the weights, and return the mean loss over all ranks and batches. Calls reuse that tensor."""
        step = self._current_step
        assert step is not None
        self._current_step = None
        if self._ranks > 1:
            self.sum_over_ranks(step.flat_sums)
        learning_rates = torch.tensor([group["lr"] for group in self._optimizer.param_groups])
        self._copy_to_device([self._learning_rates], [learning_rates])
        self._graphs.run(("update", len(step.vocabulary.ids)), partial(self._update_weights, step))
        return self._step_loss

    def sum_over_ranks(self, sums: Tensor) -> None:
        """Make the step's only collective call. With NCCL, the GPU waits for it and the host does not."""
        distributed.all_reduce(sums)

    # The next three methods are captured.

    def _forward_and_backward(self, step: _StepTensors, inputs: _BatchTensors, negatives: int) -> None:
        with torch.no_grad():
            tables = self._graph_network.tables.rows(step.vocabulary.ids)
        row_weights = [rows.requires_grad_() for rows in tables if rows is not None]
        self._dropout.start(inputs.dropout_masks)
        is_mixed = self._dtype != torch.float32
        # Autocast's cache would keep the converted weights from before an update.
        with torch.autocast(self._device.type, self._dtype, enabled=is_mixed, cache_enabled=False):
            losses = self._word_losses(inputs.batch, tables, step.vocabulary.log_probs, negatives)
        with torch.autocast(self._device.type, enabled=False):
            loss = (losses * inputs.batch.loss_weights).sum()
            gradients = torch.autograd.grad(loss, [*self._dense_weights, *row_weights])
        for total, gradient in zip([*step.dense_gradients, *step.row_gradients], gradients, strict=True):
            total.add_(gradient)
        step.loss.add_(loss.detach())
        self._batch_loss.copy_(loss.detach())

    def _word_losses(self, batch: FixedBatch, tables: EmbeddingMatrices, log_probs: Tensor, negatives: int) -> Tensor:
        """Return each word's loss, which under the separate objective is the mean over both directions."""
        network = self._graph_network
        embedding = tables.embedding
        if network.cnn is not None:
            embedding = network.cnn.forward_padded(batch.code_points, batch.spelling_lengths)
        unused_lengths = batch.ids[0, 0]  # Stacked LSTMs read only its size, which is the batch size.
        examples = Batch(ids=batch.ids, lengths=unused_lengths, places=batch.places, words=batch.words)
        predictor = network(examples, ["predictor"], embedding, is_stacked=True)["predictor"]
        states = network.softmax_inputs(predictor)
        classes = network.target_classes(batch.words)
        weights, bias = tables.output
        offsets = -log_probs if bias is None else bias - log_probs
        losses = sampled_losses(states, classes, weights, offsets, negatives, is_fused=has_triton(self._device))
        return losses.view(-1, network.predictions_per_word).mean(dim=1)

    def _update_weights(self, step: _StepTensors) -> None:
        row_indices = [indices for _, indices in self._tables_with_indices(step.vocabulary.ids)]
        row_gradients = [RowGradients(*pair) for pair in zip(row_indices, step.row_gradients, strict=True)]
        with torch.autocast(self._device.type, enabled=False):
            self._optimizer.update(step.dense_gradients, row_gradients, self._learning_rates.unbind(), self._max_norm)
        self._step_loss.copy_(step.loss)
        step.flat_sums.zero_()

    def _tables_with_indices(self, vocabulary: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Pair each embedding matrix that the network has with the indices of the vocabulary's rows in it."""
        pairs = zip(self._graph_network.tables, EmbeddingMatrices.indices(vocabulary), strict=True)
        return [(table, indices) for table, indices in pairs if table is not None]

    def _keep_weights_in_place(self) -> None:
        """Move back any weights that cuDNN or a callback has moved, since the graphs know them by their addresses."""
        for weights, captured_weights in self._weight_pairs:
            if weights.data_ptr() != captured_weights.data_ptr():
                captured_weights.data.copy_(weights.data)
                weights.data = captured_weights.data

    def _load_vocabulary(self, item: TrainingBatch[AnyBatch]) -> _StepTensors:
        """Copy the step's vocabulary to the device, and return the step's tensors."""
        vocabulary = pad_vocabulary(item)
        size = len(vocabulary.ids)
        if size not in self._step_tensors:
            self._step_tensors[size] = self._make_step_tensors(vocabulary)
        step = self._step_tensors[size]
        self._copy_to_device(step.vocabulary, vocabulary)
        return step

    def _make_step_tensors(self, vocabulary: FixedVocabulary) -> _StepTensors:
        dense_shapes = [weights.shape for weights in self._dense_weights]
        tables = self._tables_with_indices(vocabulary.ids)
        row_shapes = [torch.Size([len(indices), table.shape[1]]) for table, indices in tables]
        loss_shape = torch.Size([])
        shapes = [*dense_shapes, *row_shapes, loss_shape]
        sizes = [shape.numel() for shape in shapes]
        flat_sums = torch.zeros(sum(sizes), device=self._device)
        *gradients, loss = [values.view(shape) for values, shape in zip(flat_sums.split(sizes), shapes, strict=True)]
        return _StepTensors(
            vocabulary=FixedVocabulary._make(torch.empty_like(tensor, device=self._device) for tensor in vocabulary),
            flat_sums=flat_sums,
            dense_gradients=gradients[: len(dense_shapes)],
            row_gradients=gradients[len(dense_shapes) :],
            loss=loss,
        )

    def _load_batch(self, item: TrainingBatch[AnyBatch]) -> _BatchTensors:
        """Copy a batch to the device, and draw its dropout masks from PyTorch's generator."""
        batch = pad_batch(item, self._graph_network.architecture.characters)
        shapes = _shapes(batch)
        if shapes not in self._batch_tensors:
            self._batch_tensors[shapes] = self._make_batch_tensors(batch)
        inputs = self._batch_tensors[shapes]
        self._copy_to_device(inputs.batch, batch)
        if inputs.dropout_masks:
            unpadded_shapes = self._graph_network.dropout_shapes(item.batch.ids.shape, len(item.batch.words))
            self._dropout.draw(inputs.dropout_masks, unpadded_shapes)
        return inputs

    def _make_batch_tensors(self, batch: FixedBatch) -> _BatchTensors:
        masks = []
        if self._graph_network.dropout_rate:
            mask_shapes = self._graph_network.dropout_shapes(batch.ids.shape, len(batch.words))
            masks = [torch.zeros(shape, dtype=torch.bool, device=self._device) for shape in mask_shapes]
        on_device = FixedBatch._make(torch.empty_like(tensor, device=self._device) for tensor in batch)
        return _BatchTensors(on_device, masks)

    def _copy_to_device(self, targets: Iterable[Tensor], sources: Iterable[Tensor]) -> None:
        """Queue the copies. They go through page-locked memory, so that the host does not wait for the GPU."""
        for target, source in zip(targets, sources, strict=True):
            if source.numel():
                target.copy_(source.pin_memory() if target.is_cuda else source, non_blocking=True)


def _shapes(tensors: Sequence[Tensor]) -> tuple[torch.Size, ...]:
    return tuple(tensor.shape for tensor in tensors)
