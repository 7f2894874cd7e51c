"""Where models are kept: finding and opening one, the model folder, and the folder's similarity.json."""

from wicexp.models.store.folder import (
    FORMAT,
    can_save,
    copy_model,
    encoder_digest,
    is_model_folder,
    read_encoder,
    require_saveable,
    save_model,
    warn_if_unsaveable,
    write_encoder,
)
from wicexp.models.store.locations import (
    PRECISIONS,
    READY,
    fetch_model,
    find_model,
    is_model,
    load_encoder,
    model_files,
    refuse_overlap,
    use_config_dir,
)
from wicexp.models.store.similarity_file import load_similarity, save_similarity

__all__ = [
    "FORMAT",
    "PRECISIONS",
    "READY",
    "can_save",
    "copy_model",
    "encoder_digest",
    "fetch_model",
    "find_model",
    "is_model",
    "is_model_folder",
    "load_encoder",
    "load_similarity",
    "model_files",
    "read_encoder",
    "refuse_overlap",
    "require_saveable",
    "save_model",
    "save_similarity",
    "use_config_dir",
    "warn_if_unsaveable",
    "write_encoder",
]
