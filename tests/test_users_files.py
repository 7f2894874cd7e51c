"""Files as users bring them, each with its right result."""

import gzip
import json
import shutil
import zipfile
from pathlib import Path

import fuzz
import numpy as np
import openpyxl
import pytest
from gensim.models import KeyedVectors
from support import INPUTS, QUIET, prepared, refusal, run, succeed

import wicexp
from wicexp.corpus import workers
from wicexp.corpus.notes import Notes
from wicexp.corpus.occurrences import sample_corpus
from wicexp.corpus.readers import read_documents
from wicexp.io.rows import Columns, read_table
from wicexp.tasks.pairs.files import read_split

TWINS = sorted(path for path in (INPUTS / "twins").iterdir() if ".clean." not in path.name)


def prose(path):
    notes = Notes()
    return "\n".join(document.prose(notes) for document in read_documents(Path(path), notes)).strip(), notes.lines()


@pytest.mark.parametrize("path", TWINS, ids=lambda path: path.name)
def test_a_twin_scores_as_its_clean_file_does(trained, path):
    clean = path.with_name(path.name.partition(".")[0] + ".clean.csv")
    assert succeed("score", trained, path).out == succeed("score", trained, clean).out
    assert [pair.uses for pair in read_split(path, False).pairs] == [
        pair.uses for pair in read_split(clean, False).pairs
    ]


@pytest.mark.parametrize(
    "marked",
    [
        "<word>bank</word>",
        "<b> bank </b>",
        "<target>bank</target>",
        "[TGT] bank [TGT]",
        "**bank**",
        "<head id='1'>bank</head>",
    ],
)
def test_a_mark_chooses_the_word_and_leaves_the_sentence(marked):
    for word in (None, "bank"):
        assert wicexp.find_use(f"A bank on the {marked} fell.", word, None) == (
            ("A", "bank", "on", "the", "bank", "fell", "."),
            4,
        )


@pytest.mark.parametrize(
    ("word", "sentence", "focus"),
    [
        ("fix", "She fixed it.", "fixed"),
        ("mix", "Keep mixing.", "mixing"),
        ("turn down", "He turned the job down.", "turned"),
    ],
)
def test_regular_forms_and_split_verbs_are_found(word, sentence, focus):
    use = wicexp.find_use(sentence, word, None)
    assert use.words[use.focus] == focus


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Он сидел на берегу реки и смотрел на воду. Банк поднял ставки по вкладам."),
        ("gb18030", "他坐在河岸上看着水流。银行今天提高了存款的利率，很多人都去排队。"),
        ("shift_jis", "彼は川の岸に座って水を見ていた。銀行は今日、預金の金利を上げました。"),
        ("iso8859-7", "Καθόταν στην όχθη του ποταμού και κοίταζε το νερό. Η τράπεζα αύξησε τα επιτόκια."),
    ],
)
def test_a_legacy_encoding_is_read_even_after_a_megabyte_of_ascii(encoding, text):
    for start in ("", "The mill stands by the river.\n" * 40_000):
        Path("corpus.txt").write_bytes((start + f"{text}\n" * 20).encode(encoding))
        assert prose("corpus.txt")[0].endswith(text)


def test_a_workbooks_escaped_line_ends_are_line_ends():
    book = openpyxl.Workbook()
    book.active.append(["text"]), book.active.append(["one_x000D_\ntwo"])
    book.save("book.xlsx")
    assert [row.cells["text"] for row in read_table(Path("book.xlsx"), Columns(("text",)))] == ["one\ntwo"]


def test_word_vectors_keep_their_own_entries():
    model = wicexp.load(INPUTS / "vectors/spellings.vec")
    assert model.embed(["Straße x-ray."], "hidden")[0][:2].tolist() == [[1, 0, 0], [2, 2, 0]]
    uses = [wicexp.find_use("The hot dog, an x-ray.", word, None) for word in ("hot dog", "x-ray", "ray")]
    assert model.encoder.encode_uses(uses, ["hidden"])["hidden"].tolist() == [[0, 3, 3], [2, 2, 0], [0, 0, 1]]
    assert wicexp.load(INPUTS / "vectors/space_as_a_word.vec").embed(["bank"], "hidden")[0].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("form", ["text", "binary", "zip", "CR", "UTF-16"])
def test_any_script_keeps_its_entries_in_any_form_of_file(form):
    words, vectors = ["λόγος", "น้ำ", "don't", "new_york"], KeyedVectors(3)
    vectors.add_vectors(words, values := np.arange(12, dtype=np.float32).reshape(4, 3) / 7)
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
        archive.writestr("50d.txt", "a 1"), archive.writestr("100d.txt", "a 1")
    assert "50d.txt, 100d.txt" in refusal("evaluate", "model_dir=glove.zip")


def test_corpora_give_only_their_prose():
    german = prose(INPUTS / "corpus/german_dump.xml")[0]
    assert german.count(".") == 2 and not any(word in german for word in ("mini", "|", "Kategorie", "px"))
    text, notes = prose(INPUTS / "corpus/extracted_with_holes.txt")
    assert text and "At ," not in text and "of ." not in text and any(line.endswith("skipped: 2") for line in notes)
    assert prose(INPUTS / "corpus/comments.md")[0]
    Path("index.txt").write_text("".join(f"615:{n}:Title {n}\n" for n in range(10, 20)))
    assert prose("index.txt") == ("", ["files skipped as the index of a dump: 1 (index.txt)"])


def test_uses_are_found_without_spaces_and_in_a_tables_text_cells(trained):
    assert "8 of 8 uses" in succeed("senses", trained, "银行", INPUTS / "corpus/chinese.txt").out
    Path("pairs.csv").write_text("id,word,sentence1,sentence2\n8,head,His horse won by a head.,He is the head of it.\n")
    uses = sample_corpus(["head"], "pairs.csv", 10, 0)[0]["head"].uses()
    assert sorted(use.sentence for use in uses) == ["He is the head of it.", "His horse won by a head."]


def test_a_tightly_packed_corpus_is_cut_into_parts(monkeypatch):
    monkeypatch.setattr(workers, "MOST_CHARACTERS", 10_000)
    sizes, make = [], workers.PartMaker.make
    monkeypatch.setattr(
        workers.PartMaker, "make", lambda *given: sizes.append(len((part := make(*given)).tokens)) or part
    )
    rows = (json.dumps({"text": f"The mill {number} stands by the river. " * 20}) for number in range(200))
    Path("big.gz").write_bytes(gzip.compress("\n".join(rows).encode()))
    source = prepared("data.path=big.gz").info["sources"]["text"]
    assert sum(sizes) == source["train_tokens"] + source["valid_tokens"] == 32_000 and max(sizes) < 3000


def test_a_circle_of_links_is_read_once(corpus_folder):
    shutil.copytree(corpus_folder, "c")
    Path("c/a").symlink_to("."), Path("c/b").symlink_to(".")
    assert prepared("data.path=c").info["sources"]["text"]["documents"] == 40


def test_limits_are_refused_by_their_place(trained):
    Path("deep.jsonl").write_text('{"text": ' + "[" * 100_000)
    assert "deep.jsonl, line 1" in refusal("prepare", "data.path=deep.jsonl")
    assert "nested more than" in refusal("train", "C=" + "{a:" * 500 + "1" + "}" * 500)
    Path("long.txt").write_text("A line.\n" + "the bank " * 60_000)
    assert "long.txt, line 2 has over 100,000 words" in refusal("embed", trained, "long.txt", "-o", "long.npz")


def test_no_control_character_of_a_users_reaches_the_terminal(trained):
    Path("pairs.csv").write_text("id,word,sentence1,sentence2\n\x1b[31mred,bank,A bank.,The bank.\n")
    assert "\\x1b[31mred," in succeed("score", trained, "pairs.csv").out
    assert "\x1b" not in run("score", trained, "\x1b[2Jabsent.csv").err


def test_a_superglue_submission_has_its_idx_and_perfect_answers_score_all(real_data):
    """An encoder that is told the labels stands for a perfect system."""
    labelled, everything = (next((real_data / "superglue_wic").glob(name)) for name in ("labelled*", "unlabelled*"))
    rows = [json.loads(line) for line in labelled.read_text("utf-8").splitlines()]
    Path("glue").mkdir()
    for split in ("train", "val"):  # Each differs in its first sentences, or it would be left out as a copy of test.
        lines = (json.dumps(row | {"sentence1": f"{row['sentence1']} {split}"}) for row in rows)
        Path(f"glue/{split}.jsonl").write_text("\n".join(lines))
    Path("glue/test.jsonl").write_text("\n".join(json.dumps(row | {"label": -1}) for row in reversed(rows)))
    signs = {row["sentence2"]: 2 * row["label"] - 1 for row in rows}

    class Oracle(wicexp.Encoder):
        def encode(self, words):
            return np.ones((len(words), 1))

        def encode_uses(self, uses, states):
            return {"hidden": np.array([[signs[use.words.text] if at % 2 else 1] for at, use in enumerate(uses)])}

    wicexp.evaluate(Oracle(), "pairs", "task.path=glue", *QUIET, similarity="dot", run_dir="run")
    said = [json.loads(line) for line in Path("run/predictions/test/WiC.jsonl").read_text().splitlines()]
    assert {row["idx"]: row["label"] == "true" for row in said} == {row["idx"]: row["label"] for row in rows}
    assert read_split(everything, needs_labels=False).has_idx


@pytest.mark.parametrize("parser", fuzz.PARSERS)
def test_any_input_is_read_or_refused_with_a_message(parser):
    for seed in range(150):
        fuzz.attempt(parser, seed, Path("input"))
