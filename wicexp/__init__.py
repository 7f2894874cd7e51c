"""Experiments on word meaning in context.

The public names are listed in __init__.pyi, and docs/python.md describes them. Each is imported when it is first used,
since Hydra, PyTorch and Lightning take seconds to load.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
