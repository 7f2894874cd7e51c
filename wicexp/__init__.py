"""Experiments on word meaning in context.

The public names are listed in __init__.pyi, and docs/reference.md describes them. Each is imported on first use,
since Hydra, PyTorch and Lightning take seconds to load.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
