"""One module a command, and the only code that knows Hydra's entry points."""

import atexit
import gc

# PyTorch and Lightning make millions of objects as they load, none of them garbage. Searching those takes seconds.
gc.set_threshold(20_000)
atexit.register(gc.freeze)
