"""A saved model of the user's own, from which a new run continues pretraining."""

from pathlib import Path

from torch import nn

from wicexp.data.paths import Paths
from wicexp.errors import WicexpError
from wicexp.models import store
from wicexp.models.custom.encoder import digest_of
from wicexp.models.custom.storage import MadeByModule, load_module_weights, origin_of
from wicexp.models.weights import VocabularyAndTokenizer


class StartingModel:
    """The vocabulary and the weights that a user's LightningModule takes from `model_dir`."""

    def __init__(self, model_dir: str, run_folder: Path, paths: Paths) -> None:
        self._folder = store.fetch_model(model_dir, paths)
        store.refuse_overlap(self._folder, run_folder)
        encoder = store.load_encoder(self._folder)
        origin = origin_of(encoder)
        if not isinstance(origin, MadeByModule):
            raise WicexpError(
                f"{model_dir} holds the encoder {encoder.name}, and not the weights of a whole LightningModule of your "
                "own, so this model cannot continue from it. Leave out model_dir. To train an earlier run for longer, "
                "repeat its command with a higher limit."
            )
        self._weights = origin.module.state_dict()
        corpus = origin.blueprint.corpus
        self.words = VocabularyAndTokenizer(corpus.vocabulary, corpus.tokenizer)
        self.digest = digest_of(encoder)

    def copy_weights_to(self, module: nn.Module) -> None:
        """Give a newly built module the saved weights, or raise if their names or shapes differ."""
        mismatch = f"The weights in {self._folder} do not fit this model. Give the model and sizes of its config.json."
        load_module_weights(module, self._weights, mismatch)
