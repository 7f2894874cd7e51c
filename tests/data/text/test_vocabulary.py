"""Numbering the words that a model knows."""

from wicexp import Vocabulary


def test_the_special_ids_name_their_tokens():
    vocabulary = Vocabulary(["bank"])
    special_ids = [vocabulary.pad_id, vocabulary.start_id, vocabulary.end_id, vocabulary.unknown_id]
    assert [vocabulary.tokens[index] for index in special_ids] == ["<PAD>", "<START>", "<END>", "<UNK>"]
    assert vocabulary.encode(["bank", "river"]) == [4, vocabulary.unknown_id]
    assert repr(vocabulary) == "<Vocabulary of 5 tokens>"


def test_a_saved_vocabulary_loads_with_the_same_ids():
    vocabulary = Vocabulary(["the", "café"])
    vocabulary.save("vocab.txt")
    assert Vocabulary.load("vocab.txt").ids == vocabulary.ids
