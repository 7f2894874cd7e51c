"""The classifier's two files in a model folder."""

from pathlib import Path

import torch

from wicexp.io.files import checksum, read_json, typed, write_json
from wicexp.models import weights as saved
from wicexp.models.classifier.classifier import Classifier
from wicexp.models.classifier.network import TextCnn

FORMAT = 1
_DESCRIPTION = "classifier.json"
_WEIGHTS = "classifier.safetensors"


def save_classifier(folder: Path, classifier: Classifier) -> None:
    """Write the classifier's weights, and a JSON file with the labels, the shape and the weights' checksum."""
    network = classifier.network
    saved.save_weights(folder / _WEIGHTS, network.state_dict())
    layers, width = network.mean.shape
    content = {
        "labels": classifier.labels,
        "shape": {"layers": layers, "width": width, "spans": network.kernel_sizes, "filters": network.filters},
        "files": {_WEIGHTS: checksum(folder / _WEIGHTS)},
    }
    write_json(folder / _DESCRIPTION, FORMAT, content)


def load_classifier(folder: Path, device: str = "cpu") -> Classifier | None:
    """Open a model folder's classifier, or return None if the folder has no classifier."""
    path = folder / _DESCRIPTION
    if not path.exists():
        return None
    content = read_json(path, FORMAT)
    saved.require_stored_checksums(path, content)
    with saved.damage_to(path):
        shape = content["shape"]
        with torch.device("meta"):
            network = TextCnn(shape["layers"], shape["width"], kernel_sizes=shape["spans"], filters=shape["filters"])
        saved.fill(network, folder / _WEIGHTS, _DESCRIPTION)
        negative, positive = typed(content["labels"], list[str], path, "labels")
        return Classifier(network.to(device), (negative, positive))
