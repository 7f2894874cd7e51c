"""What an encoder may offer beyond its vectors: tuning, word prediction, and details of its model folder.

An encoder has an ability if it defines the methods. It need not inherit from any of these protocols.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from wicexp.data.text.uses import Use
from wicexp.errors import WicexpError

if TYPE_CHECKING:
    from torch import Tensor, nn

    from wicexp.models.encoder import Encoder, Vectors


@dataclass(frozen=True)
class Tunable:
    """The differentiable side of an encoder, which fine-tuning and sense tuning train.

    Attributes:
        network: The module with the weights. Its embedding matrices are frozen, so that the vectors of words seen in
            tuning do not drift away from the vectors of unseen words.
        default_state: The state that is tuned unless the user names another.
        vectors: A function `(uses, states)` that returns the target words' (uses, width) vectors in each state, with
            gradients.
        layers: The network's layers from the lowest up, so that the upper ones can be tuned alone.
    """

    network: "nn.Module"
    default_state: str
    vectors: Callable[[Sequence[Use], Sequence[str]], dict[str, "Tensor"]]
    layers: Sequence["nn.Module"] = ()


@runtime_checkable
class SupportsTuning(Protocol):
    """An encoder whose network can be fine-tuned and sense-tuned."""

    def tunable(self) -> Tunable:
        """Return the network for training. Also set `digest` to None, since the vectors will change."""


@runtime_checkable
class SupportsSubstitutes(Protocol):
    """An encoder that predicts which words could replace a target word."""

    def substitutes(self, use: Use) -> tuple[Sequence[str], "Vectors"]:
        """Return the vocabulary, and each word's probability in the place of the target word."""


@runtime_checkable
class SupportsLoss(Protocol):
    """An encoder that is a language model, which `task=lm` can score."""

    def loss(self, examples: Sequence[Sequence[str]]) -> dict[str, tuple[float, int]]:
        """Return {metric name: (summed cross-entropy, number of predictions)}, for metrics such as `perplexity`."""


@runtime_checkable
class OpensByName(Protocol):
    """An encoder class that interprets the ARGUMENT of `model_dir=KIND:ARGUMENT` itself, as for hf:NAME."""

    @classmethod
    def from_name(cls, argument: str, **options: Any) -> "Encoder":  # noqa: ANN401
        """Open the encoder that `argument` names. The options are `device`, `offline` and `precision`."""


@runtime_checkable
class ChecksConfig(Protocol):
    """An encoder class that validates its config.json. Unlike a checksum, the validation names the wrong value."""

    @staticmethod
    def check_config(config: dict[str, Any], path: Path) -> None:
        """Refuse stored values that `to_folder` cannot have written."""


@runtime_checkable
class HasFolderDigest(Protocol):
    """An encoder that stored runs identify by the files of its model folder, and not by its `digest`."""

    def folder_digest(self, folder: Path) -> str:
        """Hash the encoder's files in the model folder that it was read from."""


@runtime_checkable
class HasCopiedFiles(Protocol):
    """An encoder whose files are copied, and not rewritten, when a run saves it into a new model folder."""

    @property
    def copied_files(self) -> Sequence[str]:
        """The names of all the encoder's files, config.json among them."""


def start_tuning(encoder: "Encoder") -> Tunable:
    """Return the encoder's network for training, or refuse an encoder that has none."""
    if not isinstance(encoder, SupportsTuning):
        raise WicexpError(
            f"The encoder {encoder.name} has no network to fine-tune. Give a biLM, ELMo or a Hugging Face model, "
            "or make your own encoder a subclass of wicexp.TorchEncoder."
        )
    return encoder.tunable()


def predict_substitutes(encoder: "Encoder", use: Use) -> tuple[Sequence[str], "Vectors"]:
    """Return the vocabulary and each word's probability in the target's place. The encoder must be a language model."""
    if not isinstance(encoder, SupportsSubstitutes):
        raise WicexpError(f"The encoder {encoder.name} is no language model, so it cannot predict words.")
    return encoder.substitutes(use)


def as_language_model(encoder: "Encoder") -> SupportsLoss:
    """Return the encoder if `task=lm` can score it, and refuse it otherwise."""
    if not isinstance(encoder, SupportsLoss):
        raise WicexpError(
            f"task=lm needs a language model, and the encoder {encoder.name} has no method loss(examples)."
        )
    return encoder
