"""Turn WordNet's glosses into the vectors that the sense embeddings start from."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from wicexp.data.text.uses import Use
from wicexp.data.wordnet import SynsetId, WordNet
from wicexp.models.encoder import Encoder
from wicexp.models.use_vectors import cached_use_vectors

_STATE = "hidden"


def gloss_vectors(encoder: Encoder, wordnet: WordNet, synsets: Sequence[SynsetId], width: int, cache: Path) -> Tensor:
    """Return a unit vector for each synset, as (synsets, width): the main components of its gloss's mean state."""
    # Each gloss is given as a single target, whose vector is then the mean over all its tokens.
    uses = [Use((_gloss(wordnet, synset),), 0) for synset in synsets]
    encoded = torch.from_numpy(cached_use_vectors(encoder, uses, [_STATE], cache)[_STATE])
    vectors = functional.normalize(encoded, dim=1)
    vectors = vectors - vectors.mean(dim=0)
    _, directions = torch.linalg.eigh(vectors.T @ vectors)  # The direction of most variance comes last.
    components = vectors @ directions[:, -width:]
    missing_width = width - components.shape[1]
    return functional.normalize(functional.pad(components, (0, missing_width)), dim=1)


def _gloss(wordnet: WordNet, synset_id: SynsetId) -> str:
    """Return the synonyms, the hypernym and the definition, as in "trunk, torso (body part): the body excluding..."."""
    synset = wordnet.synset(synset_id)
    heading = ", ".join(synset.words)
    if synset.hypernyms:
        hypernym = wordnet.synset(synset.hypernyms[0]).words[0]
        heading += f" ({hypernym})"
    return f"{heading}: {synset.unquoted_definition}"
