"""`load`, and the default model, which answers with one network for English and another for other languages."""

import logging
import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial

from typing_extensions import override

from wicexp.api.model import Location, Model
from wicexp.components.checks import require_one_of
from wicexp.data.paths import Paths
from wicexp.data.text.languages import ENGLISH, language_code
from wicexp.io.files import read_json
from wicexp.models.encoder import Encoder
from wicexp.models.language_check import READY_MULTILINGUAL, LanguageCheck
from wicexp.similarity.fitted import Similarity

log = logging.getLogger(__name__)


def load(
    path: Location | None = None,
    device: str = "cpu",
    precision: str = "32",
    language: str | None = None,
    *,
    config_dir: Location | Sequence[Location] | None = None,
) -> Model:
    """Open a model.

    Args:
        path: A model folder, the run folder around it, a word2vec or GloVe file, `hf:NAME`, `elmo:SIZE` or
            `py:module.Name`. Without one, the default model is opened.
        device: PyTorch's name for a device, such as "cuda", or "auto".
        precision: "32", "bf16" or "int8", for a Hugging Face model.
        language: The language of your text, such as "en". By default it is detected in each call. The default model
            picks its network by the language, and any model refuses text that it cannot read.
        config_dir: The folder with model/NAME.yaml, for a model of your own that was trained with --config-dir.

    Returns:
        The model, with its similarity and its classifier if it has them.

    Example:
        >>> model = wicexp.load()
        >>> model.compare("He sat on the bank of the river.", "The bank raised its rates.", word="bank").same
        False
    """
    from wicexp.models import store
    from wicexp.nn.devices import usable_device

    config_dirs = [config_dir] if isinstance(config_dir, str | os.PathLike) else config_dir or []
    store.use_config_dir(config_dirs)
    language = language_code(language)
    require_one_of("precision", str(precision), store.PRECISIONS)
    open_model = partial(
        _open_model, device=usable_device(device), precision=str(precision), language=language, config_dirs=config_dirs
    )
    if path is not None and os.fspath(path) != store.READY:
        return open_model(path)
    default_model = DefaultModel(open_model, language)
    return default_model.for_language(language) if language else default_model


def _open_model(
    path: Location, *, device: str, precision: str, language: str | None, config_dirs: Sequence[Location]
) -> Model:
    from wicexp.models import store
    from wicexp.models.classifier.storage import load_classifier

    folder = store.fetch_model(path, Paths.from_environment())
    encoder = store.load_encoder(folder, device, precision=precision)
    similarity = store.load_similarity(folder, encoder)
    classifier = load_classifier(folder, device)
    model = Model(encoder, similarity, classifier, name=os.fspath(path), language=language, config_dirs=config_dirs)
    model.folder = folder
    return model


class DefaultModel(Model):
    """The two models that come with wicexp. Each is opened, and its network downloaded, when a text first needs it.

    `encoder`, `similarity` and `folder` are those of the English model, which is also the one that `save` writes.
    """

    def __init__(self, open_model: Callable[[str], Model], language: str | None) -> None:
        # Model.__init__ is not called, since it needs an encoder that is open already.
        from wicexp.models import store
        from wicexp.models.weights import CONFIG

        self._open_model = open_model
        self._name = store.READY
        self.folder = store.find_model(store.READY)
        self.language = language
        config = read_json(store.find_model(READY_MULTILINGUAL) / CONFIG, store.FORMAT)
        self.languages: list[str] = config["base"]["languages"]
        self.language_check = LanguageCheck(self, language)

    def __repr__(self) -> str:
        return f"Model({self._name!r}, for English and {len(self.languages) - 1} other languages)"

    @override
    def for_language(self, language: str) -> Model:
        return self._english if language == ENGLISH else self._multilingual

    @cached_property
    def encoder(self) -> Encoder:  # type: ignore[override]
        """The English model's encoder."""
        return self._english.encoder

    @cached_property
    def similarity(self) -> Similarity | None:  # type: ignore[override]
        """The English model's similarity."""
        return self._english.similarity

    @cached_property
    def _english(self) -> Model:
        return self._open_model(self._name)

    @cached_property
    def _multilingual(self) -> Model:
        if not self.language:
            log.info("Text that is not in English is read by the multilingual default model.")
        return self._open_model(READY_MULTILINGUAL)
