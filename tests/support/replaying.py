"""A CPU stand-in for CUDA graphs, and faults to plant in the fast step."""

import os
import signal

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from wicexp.models.bilm.fast import check
from wicexp.nn.cuda_graphs import CudaGraphs
from wicexp.nn.stacked_lstm import PlainCell

compare_in_time = check._compare_in_time


class Recording(TorchDispatchMode):
    """Records each operation with its very tensors. Like a graph, a replay freezes all Python numbers and branches."""

    def __init__(self):
        super().__init__()
        self.calls = []
        self.replays = 0
        self.overwritten = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        assert "_local_scalar_dense" not in str(operation), "A graph cannot wait for a value."
        assert "lift_fresh" not in str(operation), "A graph cannot copy from the host."
        passed = dict(zip((argument.name for argument in operation._schema.arguments), arguments, strict=False))
        passed |= options or {}
        for argument in operation._schema.arguments:
            if argument.alias_info and argument.alias_info.is_write:
                self.overwritten += [(tensor, tensor.clone()) for tensor in tree_leaves(passed[argument.name])]
        outputs = operation(*arguments, **options or {})
        if not operation.is_view:
            self.calls.append((operation, arguments, options or {}, tree_leaves(outputs)))
        return outputs

    def undo(self):
        """Restore what the recorded call has overwritten, since a capture runs no kernel."""
        while self.overwritten:
            tensor, earlier_values = self.overwritten.pop()
            tensor.data.copy_(earlier_values)

    def replay(self):
        self.replays += 1
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            for operation, arguments, options, recorded_outputs in self.calls:
                outputs = tree_leaves(operation(*arguments, **options))
                for recorded, output in zip(recorded_outputs, outputs, strict=True):
                    if recorded is not output:
                        recorded.data.copy_(output)


def record_graphs(monkeypatch):
    """Have the fast step replay recordings on the CPU, and return the list that collects them."""
    recordings = []

    def run_and_capture(graphs, function):
        function()
        with Recording() as recording:
            function()
        recording.undo()
        recordings.append(recording)
        return recording.replay

    monkeypatch.setattr(CudaGraphs, "run_and_capture", run_and_capture)
    return recordings


def crash_in_a_graph(step_check):
    """Run the check in its child process, where capturing a graph kills that process."""
    CudaGraphs.run_and_capture = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    return compare_in_time(step_check)


def replay_nothing(monkeypatch):
    monkeypatch.setattr(CudaGraphs, "run_and_capture", lambda graphs, function: function() or (lambda: None))


def forget_the_cell_gradient(monkeypatch):
    """A wrong backward kernel: no gradient reaches the earlier steps through the cell."""
    backward = PlainCell.backward

    def wrong_backward(gates, previous_cell, cell, d_output, d_cell):
        backward(gates, previous_cell, cell, d_output, d_cell)
        d_cell.zero_()

    monkeypatch.setattr(PlainCell, "backward", wrong_backward)
