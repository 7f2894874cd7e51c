"""A trained text classifier, over the layers of a frozen encoder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch

from wicexp.models.classifier.network import TextCnn
from wicexp.models.classifier.passages import text_layers, text_tokens
from wicexp.models.encoder import Encoder, Vectors
from wicexp.nn.devices import full_precision


@dataclass(frozen=True)
class Classifier:
    """A network that sorts texts into two classes.

    Attributes:
        network: The scalar mix and the convolutions.
        labels: The names of the classes, for log-odds below and above zero.
    """

    network: TextCnn
    labels: tuple[str, str]

    def log_odds(self, encoder: Encoder, texts: Iterable[str]) -> Iterator[float]:
        """Yield the log-odds of the second label for each text. `encoder` must be the encoder used in training."""
        self.network.eval()
        device = self.network.mean.device
        for layers in text_layers(encoder, text_tokens(encoder, texts)):
            batch_of_one = torch.from_numpy(layers).to(device)[:, None]
            lengths = torch.tensor([layers.shape[1]], device=device)
            with torch.no_grad(), full_precision(device):
                log_odds = self.network(batch_of_one, lengths)
            yield float(log_odds)

    def mixed(self, layers: Vectors) -> Vectors:
        """Reduce (layers, words, width) to ELMo's (words, width) vectors, with the learned scalar mix."""
        with torch.no_grad():
            on_device = torch.from_numpy(layers).to(self.network.mean.device)
            return self.network.mix(on_device).cpu().numpy()
