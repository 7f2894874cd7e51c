"""The base class for PyTorch networks that read padded ids."""

import numpy as np
import pytest
import torch
from torch import nn

import wicexp

VOCABULARY = wicexp.Vocabulary(f"w{number}" for number in range(30))
WORDS = VOCABULARY.tokens[4:]


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(len(VOCABULARY), 4)
        self.layers = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 4)])
        self.dropout = nn.Dropout(0.5)


class WordAndContext(wicexp.TorchEncoder):
    def forward(self, ids, mask):
        assert self.max_length is None or ids.shape[1] <= self.max_length
        words = self.network.embedding(ids)
        context = (words * mask[..., None]).sum(1, keepdim=True)
        hidden = self.network.layers[1](self.network.dropout(self.network.layers[0](words + context)))
        return {"hidden": hidden, "word": words}


def make_encoder(max_length=None, encoder_class=WordAndContext):
    torch.manual_seed(0)
    return encoder_class(Network(), VOCABULARY, wicexp.Tokenizer(), max_length)


def test_a_sentence_has_the_same_vectors_in_a_batch_as_alone():
    encoder = make_encoder()
    sentences = [WORDS[:3], [], WORDS[5:20], WORDS[:1]]
    together = dict(encoder.encode_tokens(sentences, ["hidden"]))
    for index, words in enumerate(sentences):
        assert together[index]["hidden"].shape == (len(words), 4)
        assert together[index]["hidden"] == pytest.approx(encoder.encode(words)["hidden"], abs=1e-5)


def test_encoding_has_no_dropout_and_leaves_the_network_in_training_mode():
    encoder = make_encoder()
    assert np.array_equal(encoder.encode(WORDS)["hidden"], encoder.encode(WORDS)["hidden"])
    assert encoder.network.dropout.training


@pytest.mark.parametrize("max_length", [1, 2, 7, 8, 29])
def test_windows_give_each_token_of_a_long_sentence_one_vector_in_order(max_length):
    assert np.array_equal(make_encoder(max_length).encode(WORDS)["word"], make_encoder().encode(WORDS)["word"])


def test_a_token_of_a_long_sentence_has_context_on_both_sides():
    encoder = make_encoder(max_length=8)
    original = encoder.encode(WORDS)["hidden"]
    for position in range(1, len(WORDS) - 1):
        changed = encoder.encode([*WORDS[:position], "unknown", *WORDS[position + 1 :]])["hidden"]
        assert not np.allclose(changed[position - 1], original[position - 1])
        assert not np.allclose(changed[position + 1], original[position + 1])


def test_tuning_reads_the_vectors_that_are_scored_and_spares_the_embeddings():
    encoder = make_encoder(max_length=8)
    encoder.network.eval()
    uses = [wicexp.Use(tuple(WORDS), 17), wicexp.Use(("w1", "w2-w3"), 1), wicexp.Use(tuple(WORDS), 0)]
    tunable = encoder.tunable()
    vectors = tunable.vectors(uses, ["hidden"])["hidden"]
    assert vectors.detach().numpy() == pytest.approx(encoder.encode_uses(uses, ["hidden"])["hidden"], abs=1e-5)

    vectors.sum().backward()
    assert tunable.layers == list(encoder.network.layers)
    assert all(layer.weight.grad is not None for layer in tunable.layers)
    assert encoder.network.embedding.weight.grad is None


def test_a_forward_of_the_wrong_shape_is_named():
    class Pooled(wicexp.TorchEncoder):
        def forward(self, ids, mask):
            return self.network.embedding(ids).mean(1)

    with pytest.raises(wicexp.WicexpError, match=r"Pooled returned the shape \(1, 4\) from forward"):
        make_encoder(encoder_class=Pooled).width("hidden")
