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
    network: TextCnn
    labels: tuple[str, str]
    """For log-odds below and above zero."""

    def log_odds(self, encoder: Encoder, texts: Iterable[str]) -> Iterator[float]:
        network, device = self.network.eval(), self.network.mean.device
        for layers in text_layers(encoder, text_tokens(encoder, texts)):
            with torch.no_grad(), full_precision(device):
                value = network(
                    torch.from_numpy(layers).to(device)[:, None], torch.tensor([layers.shape[1]], device=device)
                )
            yield float(value)

    def mixed(self, layers: Vectors) -> Vectors:
        """ELMo vectors: (layers, words, width) under the mix that this classifier learned."""
        with torch.no_grad():
            return self.network.mix(torch.from_numpy(layers).to(self.network.mean.device)).cpu().numpy()
