"""Penn Treebank's tokens and splits."""

import numpy as np
from support.running import prepared

import wicexp
from wicexp.data.text.ptb import PtbTokenizer
from wicexp.data.text.vocabulary import UNK
from wicexp.models.encoder import Encoder


def test_raw_text_is_read_as_ptb_has_it():
    text = "Mr. Lee's \"third-quarter\" gain, $1,200.50, didn't last!? No - never."
    expected = "mr. lee 's third-quarter gain $ N did n't last <eos> no never <eos>"
    assert PtbTokenizer().words(text) == expected.split()
    assert [text[token.start : token.end] for token in PtbTokenizer().tokenize(text)][3] == "third-quarter"


def test_real_ptb_has_its_published_sizes(real_data):
    corpus = prepared("data=ptb", f"data_dir={real_data}")
    assert len(corpus.vocabulary) - UNK == 10_000
    assert len(corpus.train["ptb"].values) == 929_589
    assert len(corpus.valid["ptb"].values) == 73_760


def test_penn_treebanks_tokens_are_the_same_in_pairs_as_in_raw_text():
    class Reader(Encoder):
        tokenizer = PtbTokenizer()

        def encode(self, words):
            self.read = words
            return np.eye(20)[: len(words)]

    sentence = "Yes, he sat on the so-called bank."
    encoder = Reader()
    vectors = encoder.encode_uses([wicexp.find_use(sentence, "bank")], ["hidden"])["hidden"]
    assert encoder.read == encoder.tokenizer.words(sentence)
    assert encoder.read[vectors.argmax()] == "bank"
