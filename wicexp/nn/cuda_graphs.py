"""Capture functions as CUDA graphs, which replay all of a function's kernels with a single launch."""

from collections.abc import Callable, Hashable

import torch

Function = Callable[[], None]
"""A function that reads and writes only tensors that outlive it, and never waits for the GPU.

A graph records the addresses of the tensors, and freezes every Python number and branch.
"""


class CudaGraphs:
    """The graphs of one device, which share their working memory. On a CPU each call runs the function itself."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._replays: dict[Hashable, Function] = {}
        if device.type == "cuda":
            self._stream = torch.cuda.Stream(device)
            self._memory_pool = torch.cuda.graph_pool_handle()

    def run(self, key: Hashable, function: Function) -> None:
        """Replay the graph with this key. The first call with a key runs `function`, and then captures it."""
        if key in self._replays:
            self._replays[key]()
        else:
            self._replays[key] = self.run_and_capture(function)

    def run_and_capture(self, function: Function) -> Function:
        """Run the function once, and return a function that repeats its work."""
        if self._device.type != "cuda":
            function()
            return function
        # Libraries set themselves up on first use, which cannot be captured. So run once first, on a side stream.
        main_stream = torch.cuda.current_stream(self._device)
        self._stream.wait_stream(main_stream)
        with torch.cuda.stream(self._stream):
            function()
        main_stream.wait_stream(self._stream)
        # Capturing records the kernels without running them, so the work is not done twice.
        # "thread_local" lets other threads, such as NCCL's watchdog, use CUDA during the capture.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._memory_pool, self._stream, capture_error_mode="thread_local"):
            function()
        return graph.replay
