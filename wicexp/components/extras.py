"""The libraries that only some users need, and that `pip install .` therefore leaves out."""

from importlib.util import find_spec

from wicexp.errors import WicexpError

_MODULE_OF_EXTRA = {"dashboard": "wandb_workspaces", "elmo": "h5py", "parquet": "pyarrow"}


def require_extra(extra: str, purpose: str) -> None:
    """Say how to install an extra of pyproject.toml, if it is missing. `purpose` starts the message."""
    if find_spec(_MODULE_OF_EXTRA[extra]) is None:
        raise WicexpError(f'{purpose} needs the extra {extra}. In a clone, install it with: pip install ".[{extra}]"')
