"""Share the clock and the requests to stop between the ranks, so that all ranks take the same decisions."""

from typing import NamedTuple

import torch
from torch import Tensor, distributed

from wicexp.errors import WicexpError
from wicexp.nn.devices import first_line

NO_SIGNAL = 0


class Flags(NamedTuple):
    """What a rank knows after a step. The ranks agree on the maximum of each field."""

    seconds: float
    signal_number: int = NO_SIGNAL
    should_stop: bool = False
    steps_between_exchanges: int = 1
    """How often the flags are to be shared from now on."""


class _Sent(NamedTuple):
    values: Tensor
    all_reduce: distributed.Work


class FlagExchange:
    """Shares flags through Gloo. They live on the host, and sending them through NCCL would stall the GPUs."""

    def __init__(self, ranks: int, initial: Flags) -> None:
        self._group = _new_host_group() if ranks > 1 else None
        self._agreed = initial
        self._sent: _Sent | None = None

    def send_and_take_previous(self, flags: Flags) -> Flags:
        """Start to share this step's flags. Return those of the previous call, which have had time to arrive.

        A single rank gets this step's flags back.
        """
        if self._group is None:
            self._agreed = flags
            return flags
        previous = self.wait()
        values = torch.tensor(flags, dtype=torch.float64)
        self._sent = _Sent(values, distributed.all_reduce(values, distributed.ReduceOp.MAX, self._group, async_op=True))
        return previous

    def wait(self) -> Flags:
        """Return the flags that were sent last, once all ranks have sent theirs."""
        if self._sent:
            self._sent.all_reduce.wait()
            seconds, signal_number, should_stop, steps = self._sent.values.tolist()
            self._agreed = Flags(seconds, int(signal_number), bool(should_stop), int(steps))
            self._sent = None
        return self._agreed

    def maximum(self, number: int) -> int:
        """Wait for a number from each rank, and return the largest."""
        if self._group is None:
            return number
        shared = torch.tensor(number)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX, self._group)
        return int(shared)


def _new_host_group() -> distributed.ProcessGroup:
    try:
        return distributed.new_group(backend="gloo")
    except RuntimeError as error:
        raise WicexpError(
            "The ranks cannot reach each other through Gloo. Name the network interface that joins the nodes, as in "
            f"GLOO_SOCKET_IFNAME=eth0. PyTorch says: {first_line(error)}"
        ) from error
