"""Reading files of word vectors."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from support.running import INPUTS, refusal

import wicexp


def test_word_vectors_keep_their_own_entries():
    model = wicexp.load(INPUTS / "vectors/spellings.vec")
    assert model.embed(["Straße x-ray."], "hidden")[0][:2].tolist() == [[1, 0, 0], [2, 2, 0]]
    uses = [wicexp.find_use("The hot dog, an x-ray.", word, None) for word in ("hot dog", "x-ray", "ray")]
    assert model.encoder.encode_uses(uses, ["hidden"])["hidden"].tolist() == [[0, 3, 3], [2, 2, 0], [0, 0, 1]]
    assert wicexp.load(INPUTS / "vectors/space_as_a_word.vec").embed(["bank"], "hidden")[0].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("form", ["text", "binary", "zip", "CR", "UTF-16"])
def test_any_script_keeps_its_entries_in_any_form_of_file(form):
    values = np.arange(12, dtype=np.float32).reshape(4, 3) / 7
    vectors = KeyedVectors(3)
    vectors.add_vectors(["λόγος", "น้ำ", "don't", "new_york"], values)
    vectors.save_word2vec_format("vectors", binary=form == "binary")
    content = Path("vectors").read_bytes()
    if form == "zip":
        with zipfile.ZipFile("vectors", "w") as archive:
            archive.writestr("glove/vectors.txt", content)
    elif form in ("CR", "UTF-16"):
        Path("vectors").write_bytes(
            content.replace(b"\n", b"\r") if form == "CR" else content.decode().encode("utf-16")
        )
    wicexp.load("vectors").save("saved")
    assert wicexp.load("saved").embed(["ΛΌΓΟΣ น้ำ don’t New_York"], "hidden")[0] == pytest.approx(values)


def test_a_zip_of_several_vector_files_lists_them():
    with zipfile.ZipFile("glove.zip", "w") as archive:
        archive.writestr("50d.txt", "a 1")
        archive.writestr("100d.txt", "a 1")
    assert "50d.txt, 100d.txt" in refusal("evaluate", "model_dir=glove.zip")
