"""`trainer.kernel=graph`: a whole training step in a few fixed shapes, each of which a GPU replays as one CUDA graph.

On a CPU the same step runs as it is, which is how it is tested.
"""

from typing import Any

import torch
from torch import Tensor

from wicexp.data.text.vocabulary import UNK
from wicexp.models.bilm.network import BiLM, WordTables
from wicexp.models.pretraining.batches import FixedBatch
from wicexp.nn.batches import Batch
from wicexp.nn.softmax import sampled_losses
from wicexp.training.optimizer import TableAdam


class GraphedStep:
    """The first step of each shape runs as it is, which warms everything up. It is then captured for the later ones."""

    def __init__(self, network: BiLM, optimizer: TableAdam, clip: float | None, dtype: torch.dtype) -> None:
        self._network, self._optimizer, self._clip, self._dtype = network, optimizer, clip, dtype
        self._graphs: dict[Any, tuple[Any, FixedBatch, Tensor]] = {}
        self._rates = torch.zeros(len(optimizer.param_groups), device=network.device)
        self._stream = torch.cuda.Stream(network.device) if network.device.type == "cuda" else None
        self._pool = torch.cuda.graph_pool_handle() if self._stream else None

    def __call__(self, batch: FixedBatch, negatives: int) -> Tensor:
        """Update the weights, and give the mean loss."""
        rates = torch.tensor([group["lr"] for group in self._optimizer.param_groups], pin_memory=bool(self._stream))
        self._rates.copy_(rates, non_blocking=True)
        if not self._stream:
            return self.step(batch, negatives)
        # A graph knows the weights by their addresses, which cuDNN may change during a validation.
        key = negatives, batch.ids.shape, len(batch.vocabulary), *map(Tensor.data_ptr, self._network.parameters())
        if key not in self._graphs:
            return self._captured(key, batch, negatives)
        graph, inputs, loss = self._graphs[key]
        for target, source in zip(inputs, batch, strict=True):
            target.copy_(source, non_blocking=True)
        graph.replay()
        return loss.clone()

    def step(self, batch: FixedBatch, negatives: int) -> Tensor:
        """It holds no Python number that changes from step to step, and never waits for the device."""
        network, dense = self._network, self._optimizer.param_groups[0]["params"]
        with torch.no_grad():
            rows = network.tables.rows(batch.vocabulary)
        used = [
            (indices, table.requires_grad_())
            for indices, table in zip(WordTables.indices(batch.vocabulary), rows, strict=True)
            if table is not None
        ]
        device, sides = network.device.type, 1 if network.is_joint else 2
        with torch.autocast(device, self._dtype, enabled=self._dtype != torch.float32, cache_enabled=False):
            plain = Batch(batch.ids, batch.ids[0, 0], batch.places, batch.words)  # Only the count of lengths is read.
            states = network.softmax_inputs(network(plain, ["predictor"], rows.embedding, True)["predictor"])
            (weights, bias), classes = rows.output, (batch.words - UNK)[:, None].expand(-1, sides).flatten()
            offsets = -batch.log_probs if bias is None else bias - batch.log_probs
            losses = sampled_losses(states, classes, weights, offsets, negatives)
        with torch.autocast(device, enabled=False):
            loss = (losses.view(-1, sides).mean(1) * batch.loss_weights).sum()
            gradients = [g.contiguous() for g in torch.autograd.grad(loss, [*dense, *(table for _, table in used)])]
            of_rows = [(indices, values) for (indices, _), values in zip(used, gradients[len(dense) :], strict=True)]
            of_dense = [gradient.clone() if gradient.dim() == 1 else gradient for gradient in gradients[: len(dense)]]
            # An LSTM's two biases share one gradient, which the update scales in place.
            self._optimizer.update(of_dense, of_rows, self._rates.unbind(), self._clip)
        return loss.detach()

    def _captured(self, key: Any, batch: FixedBatch, negatives: int) -> Tensor:
        assert self._stream
        inputs, graph = FixedBatch(*(tensor.to(self._rates.device) for tensor in batch)), torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            loss = self.step(inputs, negatives)
        torch.cuda.current_stream().wait_stream(self._stream)
        # The thread that makes the batches goes on pinning memory meanwhile.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            self._graphs[key] = graph, inputs, self.step(inputs, negatives)
        return loss
