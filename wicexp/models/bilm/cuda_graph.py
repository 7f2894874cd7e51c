"""Run a whole training step as one CUDA graph, for `trainer.kernel=graph`.

Batches are padded to a few fixed shapes, and each shape gets a graph. On a CPU the same step runs without a graph, so
that it can be tested there.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from wicexp.data.text.vocabulary import UNK
from wicexp.models.bilm.network import BiLM, EmbeddingMatrices
from wicexp.models.bilm.optimizer import RowGradients, TableAdam
from wicexp.models.pretraining.batches import FixedBatch
from wicexp.nn.batches import Batch
from wicexp.nn.softmax import sampled_losses


class _GraphKey(NamedTuple):
    """The values that are fixed when a graph is captured. A step with other values needs another graph."""

    negatives: int
    ids_shape: torch.Size
    vocabulary_size: int
    weight_addresses: tuple[int, ...]
    """A graph refers to the weights by their memory addresses, and cuDNN may move the weights during validation."""


class _CapturedStep(NamedTuple):
    """A graph with the tensors that each replay reads and writes."""

    graph: torch.cuda.CUDAGraph
    inputs: FixedBatch
    loss: Tensor


class GraphedStep:
    """The forward pass, the backward pass and the update of a biLM as one replayable step.

    The first step of each shape runs eagerly as a warm-up, and is then captured. Later steps replay the graph.
    """

    def __init__(self, network: BiLM, optimizer: TableAdam, max_norm: float | None, dtype: torch.dtype) -> None:
        self._network = network
        self._optimizer = optimizer
        self._max_norm = max_norm
        self._dtype = dtype
        self._captured: dict[_GraphKey, _CapturedStep] = {}
        self._learning_rates = torch.zeros(len(optimizer.param_groups), device=network.device)
        self._is_on_gpu = network.device.type == "cuda"
        if self._is_on_gpu:
            self._stream = torch.cuda.Stream(network.device)
            self._memory_pool = torch.cuda.graph_pool_handle()

    def __call__(self, batch: FixedBatch, negatives: int) -> Tensor:
        """Update the weights, and return the mean loss."""
        learning_rates = [group["lr"] for group in self._optimizer.param_groups]
        self._learning_rates.copy_(torch.tensor(learning_rates, pin_memory=self._is_on_gpu), non_blocking=True)
        if not self._is_on_gpu:
            return self.step(batch, negatives)
        addresses = tuple(weights.data_ptr() for weights in self._network.parameters())
        key = _GraphKey(negatives, batch.ids.shape, len(batch.vocabulary), addresses)
        if key not in self._captured:
            return self._run_and_capture(key, batch, negatives)
        captured = self._captured[key]
        for graph_input, tensor in zip(captured.inputs, batch, strict=True):
            graph_input.copy_(tensor, non_blocking=True)
        captured.graph.replay()
        return captured.loss.clone()

    def step(self, batch: FixedBatch, negatives: int) -> Tensor:
        """Run one step eagerly, and return the mean loss.

        This is the code that is captured. It must not use a Python number that changes between steps, and must not
        wait for the GPU.
        """
        with torch.no_grad():
            step_tables = self._network.tables.rows(batch.vocabulary)
        row_indices = []
        row_weights = []
        for indices, rows in zip(EmbeddingMatrices.indices(batch.vocabulary), step_tables, strict=True):
            if rows is not None:
                row_indices.append(indices)
                row_weights.append(rows.requires_grad_())

        device_type = self._network.device.type
        with torch.autocast(device_type, self._dtype, enabled=self._dtype != torch.float32, cache_enabled=False):
            losses = self._losses(batch, step_tables, negatives)
        with torch.autocast(device_type, enabled=False):
            loss = (losses.mean(1) * batch.loss_weights).sum()
            self._update(loss, row_indices, row_weights)
        return loss.detach()

    def _losses(self, batch: FixedBatch, step_tables: EmbeddingMatrices, negatives: int) -> Tensor:
        """Return the sampled softmax's loss for each prediction, as (words, predictions_per_word)."""
        network = self._network
        # Only len(lengths) is used with stacked LSTMs, so any tensor of shape (batch,) can fill that field.
        inputs = Batch(ids=batch.ids, lengths=batch.ids[0, 0], places=batch.places, words=batch.words)
        predictor = network(inputs, ["predictor"], step_tables.embedding, is_stacked=True)["predictor"]
        states = network.softmax_inputs(predictor)
        weights, bias = step_tables.output
        classes = (batch.words - UNK)[:, None].expand(-1, network.predictions_per_word).flatten()
        offsets = -batch.log_probs if bias is None else bias - batch.log_probs
        return sampled_losses(states, classes, weights, offsets, negatives).view(-1, network.predictions_per_word)

    def _update(self, loss: Tensor, row_indices: list[Tensor], row_weights: list[Tensor]) -> None:
        """Backpropagate the loss, and update the dense weights and the embedding rows that the step used."""
        dense_weights = self._optimizer.dense_weights
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, dense_weights + row_weights)]
        dense_count = len(dense_weights)
        # An LSTM's two biases share one gradient, which the update scales in place. So each bias gets a copy.
        dense_gradients = [
            gradient.clone() if gradient.dim() == 1 else gradient for gradient in gradients[:dense_count]
        ]
        row_gradients = [
            RowGradients(indices, values) for indices, values in zip(row_indices, gradients[dense_count:], strict=True)
        ]
        self._optimizer.update(dense_gradients, row_gradients, self._learning_rates.unbind(), self._max_norm)

    def _run_and_capture(self, key: _GraphKey, batch: FixedBatch, negatives: int) -> Tensor:
        """Run the step once on a side stream, as PyTorch requires before a capture, and then capture its graph."""
        inputs = FixedBatch._make(tensor.to(self._learning_rates.device) for tensor in batch)
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            loss = self.step(inputs, negatives)
        torch.cuda.current_stream().wait_stream(self._stream)
        # Capturing records the kernels without running them, so the weights are not updated twice.
        # "thread_local" lets the data loader's thread keep pinning memory during the capture.
        with torch.cuda.graph(graph, self._memory_pool, self._stream, capture_error_mode="thread_local"):
            self._captured[key] = _CapturedStep(graph, inputs, self.step(inputs, negatives))
        return loss
