"""One module a command, and the only code that knows Hydra's entry points."""

import atexit
import gc
import sys

# PyTorch and Lightning make millions of objects as they load, none of them garbage. Searching those takes seconds.
gc.set_threshold(20_000)


@atexit.register
def _skip_the_last_collection() -> None:
    if "triton" not in sys.modules:  # Its bindings report every object that is still alive at exit as a leak.
        gc.freeze()
