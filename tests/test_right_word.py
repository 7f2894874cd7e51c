"""An answer is about the word that was meant, in a language that the model reads, with the model that was meant."""

import csv
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import LEMMAS, sentence, write
from support import INPUTS, QUIET, refusal, run, succeed, table

import wicexp
from wicexp.errors import WicexpError
from wicexp.tasks.pairs.files import read_split
from wicexp.text import focus
from wicexp.text.languages import foreign_language

BANKS = "The old bank raised its rates.", "The old bank of the river was muddy."
WORD, ORACLE = LEMMAS[0], "py:made_up.Oracle"
FOREIGN = {
    "de": ("Schloss", "Das Schloss an der Tür ist kaputt.", "Der König wohnt in einem alten Schloss."),
    "fr": ("avocat", "Il mange un avocat bien mûr.", "Mon avocat plaide demain devant le juge."),
    "ru": ("замок", "На двери висит замок.", "Старый замок стоит на горе."),
    "zh": ("苹果", "我吃了一个苹果。", "苹果发布了新手机。"),
    "ar": ("عين", "شرب من عين الماء في الجبل.", "فتح عين واحدة ونظر إليها."),
}


@pytest.mark.parametrize(
    ("text", "word", "span"),
    [
        (BANKS[0], "bank", (4, 7)),
        (BANKS[0], "bank", (2, 3)),
        (BANKS[0], "river", (8, 12)),
        ("The band played by the bank.", "bank", (4, 8)),
        ("The bench was old.", "bank", (4, 9)),
        ("The <t>old</t> bank fell.", "bank", None),
        ("We saw a <t>dinner</t> today.", "court", None),
        ("We saw a banana today.", "bank", (9, 15)),
        ("Die alte Bank erhöht ihre Gebühren.", "Bank", (4, 8)),
    ],
)
def test_offsets_or_marks_that_miss_the_word_are_refused(text, word, span):
    with pytest.raises(WicexpError, match=f"no form of '{word}'.*leave the word out"):
        wicexp.find_use(text, word, span)


@pytest.mark.parametrize(
    ("text", "word", "span"),
    [
        ("She gave the old job up.", "give up", (4, 8)),
        ("They've gone.", "have", (4, 7)),
        ("The mice ran.", "mouse", (4, 8)),
        ("Er ging gestern über die Brücke nach Hause.", "gehen", (3, 7)),
        ("Он положил все деньги в банки.", "банк", (24, 29)),
        ("The old bank fell.", None, (4, 7)),
    ],
)
def test_offsets_on_any_form_of_the_word_are_followed(text, word, span):
    use = wicexp.find_use(text, word, span)
    assert use.words[use.focus] == text[slice(*span)]


def test_a_row_whose_offsets_miss_is_bad_in_a_table_and_in_wics_format(trained):
    write(
        "pairs.csv",
        [
            "word,sentence1,sentence2,start1,end1,start2,end2",
            *(f"bank,{','.join(BANKS)},{s},{s}" for s in ("8,12", "4,7")),
        ],
    )
    assert "row 3: In sentence1, 4:7 is 'old'" in refusal("score", trained, "pairs.csv")
    assert succeed("score", trained, "pairs.csv", "--skip-bad").out.endswith("2,,\n")
    write("mine.data.txt", [f"bank\tN\t1-2\t{BANKS[0]}\t{BANKS[1]}"])
    assert "no form of 'bank'" in refusal("score", trained, "mine.data.txt")
    assert "no form" in refusal("compare", trained, *BANKS, "--word", "bank", "--span1", "4:7", "--span2", "4:7")


def test_the_published_benchmarks_keep_their_positions_in_any_format(real_data):
    files = [
        *real_data.glob("superglue_wic/*.jsonl"),
        *real_data.glob("wic/**/*.data.txt"),
        *real_data.glob("mcl_wic/**/*.data"),
    ]
    assert sum(len(read_split(file, needs_labels=False).pairs) for file in files) > 25_000


def test_a_phrase_in_bold_is_not_the_target(trained):
    folder = INPUTS / "linguists/pairs"
    bold, clean = (succeed("score", trained, folder / f"bold_phrase{kind}.csv").out for kind in ("", ".clean"))
    assert bold == clean


@pytest.fixture
def english(bert):
    """A transformer whose card says that it reads only English."""
    shutil.copytree(bert, "english")
    Path("english/README.md").write_text("---\nlanguage: en\n---\n")
    return "english"


@pytest.mark.parametrize("language", FOREIGN)
def test_an_english_model_refuses_another_language_in_every_command(english, made_up, language):
    word, *sentences = FOREIGN[language]
    write("pairs.csv", ["word,sentence1,sentence2", ",".join(FOREIGN[language])])
    write("lines.txt", [f"{text} {number}" for text in sentences for number in range(10)])
    for command, *arguments in (
        ["compare", *sentences, "--word", word],
        ["score", "pairs.csv"],
        ["embed", "lines.txt", "-o", "out.npz"],
        ["substitutes", sentences[0], "--word", word],
        ["disambiguate", "lines.txt", "--data-dir", made_up],
        ["senses", word, "lines.txt"],
        ["change", "lines.txt", "lines.txt", "--words", word],
    ):
        assert "reads only 'en'. Use a multilingual one" in refusal(command, english, *arguments)
    assert "score" in succeed("compare", english, *sentences, "--word", word, "--language", "en").out
    assert "reads only 'en'" in refusal("compare", english, *BANKS, "--word", "bank", "--language", language)


def test_a_file_is_judged_whole_and_its_few_foreign_lines_are_counted(english, made_up):
    write("lines.txt", [*[BANKS[0]] * 512, FOREIGN["de"][1]])
    assert "1 of the 513" in succeed("embed", english, "lines.txt", "-o", "out.npz").err
    assert "1 of the 513" in succeed("disambiguate", english, "lines.txt", "--data-dir", made_up).err


def test_a_foreign_row_among_english_ones_is_a_bad_row(english):
    write("pairs.csv", ["word,sentence1,sentence2", ",".join(["bank", *BANKS]), ",".join(FOREIGN["ru"])])
    first, second = csv.DictReader(succeed("score", english, "pairs.csv", "--skip-bad").out.splitlines())
    assert first["score"] and not second["score"]


@pytest.mark.parametrize(
    "text",
    [
        "Señor García runs a café.",
        "The word 银行 means bank.",
        "Xi Jinping spoke.",
        "A grey ſeal ſwam paſt the ſhip and ſeized a fiſh.",
        "Ye olde banke was shutte.",
        "xqzzkj bank",
        "Joshua Rann.",
        "lol gonna hit da bank tmrw bruh",
        "Plant Quercus robur, Fagus sylvatica, Acer campestre.",
        "1908!",
    ],
)
def test_english_with_names_or_old_spellings_is_not_refused(text):
    assert foreign_language(text, ["en"]) is None


def test_a_short_sentence_whose_words_look_english_is_still_recognised():
    assert foreign_language("Er schoss ein Tor.", ["en"]) == "de"


def test_a_model_folder_records_its_languages_and_a_benchmark_marks_the_row(english):
    write(
        "mine.csv",
        [
            "word,sentence1,sentence2,label",
            *(f"{w},{a},{b} {n},{n % 2}" for w, a, b in FOREIGN.values() for n in range(4)),
        ],
    )
    found = wicexp.evaluate(english, "pairs", "task.path=mine.csv", *QUIET, similarity="cosine", run_dir="run")
    assert "Caution: The encoder reads only 'en'" in str(found)
    assert json.loads(Path("run/model/config.json").read_text())["languages"] == ["en"]
    assert json.loads((Path(wicexp.__file__).parent / "data/ready/config.json").read_text())["base"]["languages"] == [
        "en"
    ]


def test_word_vectors_give_each_word_its_own_and_still_tell_contexts_apart():
    write("vectors.txt", ["3 2", "the 1 0", "cat 0 1", "dog 1 1"])
    model = wicexp.load("vectors.txt")
    assert model.embed(["the cat"])[0].tolist() == [[1, 0], [0, 1]]
    assert model.embed_word(["the cat"], "cat").tolist() == [[0, 1]]
    assert model.compare("the cat", "dog cat", "cat").score < 0.9


@pytest.mark.parametrize("kind", ["transformer", "biLM"])
def test_embed_sees_the_word_and_agrees_with_embed_word(bert, trained, kind):
    model = wicexp.load(bert) if kind == "transformer" else wicexp.Model(wicexp.load(trained).encoder)
    bank, other = model.embed(["the bank fell .", "the water fell ."])
    assert not np.allclose(bank[1], other[1], atol=1e-3)
    assert model.embed_word(["the bank fell ."], "bank")[0] == pytest.approx(bank[1], abs=1e-5)


@pytest.fixture
def corpus():
    chance = random.Random(0)
    write("data/a.txt", [sentence(WORD, number % 2, chance) for number in range(12)])
    shutil.copyfile("data/a.txt", "notes.txt")


@pytest.fixture
def opened(monkeypatch):
    """The models that commands ask for. Each gets the made-up one."""
    asked = []
    monkeypatch.setattr("wicexp.commands.arguments.load", lambda name, *_: asked.append(name) or wicexp.load(ORACLE))
    return asked


def test_every_command_without_a_model_takes_the_default_one_whatever_is_in_runs(corpus, trained, opened):
    shutil.copytree(trained, "runs/newest")
    for command in (
        ["senses", WORD, "data"],
        ["embed", "notes.txt", "-o", "out.npz"],
        ["substitutes", "A bank.", "--word", "bank"],
        ["classify", "A dull film."],
        ["classify", "notes.txt"],
    ):
        run(*command)
    assert opened == [None] * 5


def test_senses_tells_the_model_from_the_word_or_says_that_it_cannot(corpus, trained, opened):
    assert "No form of 'data'" in refusal("senses", "ready", "data", "notes.txt") and opened == ["ready"]
    assert "No form of 'data'" in refusal("senses", "data", "notes.txt", "data/a.txt", "--model", trained)
    assert f"{WORD} is no model, and there is no corpus olde" in refusal("senses", WORD, "olde", "data")
    shutil.copytree(trained / "model", "mine")
    assert "could be the model or the word" in refusal("senses", "mine", "data", "notes.txt")
    assert "of 24 uses" in succeed("senses", WORD, "data", "notes.txt").out


def test_a_corpus_with_half_an_emoji_or_a_missing_home_folder_gives_no_traceback():
    chance = random.Random(0)
    write("tweets.jsonl", [json.dumps({"text": f"{sentence(WORD, n % 2, chance)[:-1]} \ud83d"}) for n in range(12)])
    assert "\ufffd" in succeed("senses", ORACLE, WORD, "tweets.jsonl", "--csv", "uses.csv").out
    assert len(table("uses.csv")) == 12
    assert "~old: no such file" in refusal("senses", ORACLE, WORD, "~old")


def test_the_names_and_the_order_of_a_corpuss_files_change_no_result():
    chance = random.Random(0)
    texts = [[sentence(word, chance.randrange(2), chance) for word in LEMMAS * 4] for _ in range(24)]
    for name, order in (("a", texts), ("b", [*reversed(texts[:12]), *reversed(texts[12:])])):
        for number, lines in enumerate(order):
            write(f"{name}/{'old' if number < 12 else 'new'}/{number:02}.txt", lines)
        succeed("change", ORACLE, f"{name}/old", f"{name}/new", "--uses", "20", "-o", f"{name}.html")
    assert table("a.csv") == table("b.csv") and len(table("a.csv")) > len(LEMMAS)


def test_the_stated_limits_hold_to_the_character():
    write("long.txt", ["a " * 5_000_001])
    write("long.csv", ["id,text", f"1,{'a ' * 500_001}"])
    assert "line 1: a line may have 10,000,000" in refusal("embed", ORACLE, "long.txt", "-o", "out.npz")
    assert "row 2: a cell may have 1,000,000" in refusal("senses", ORACLE, WORD, "long.csv")


@pytest.fixture
def tag(made_up):
    return ["disambiguate", ORACLE, "--data-dir", made_up]


@pytest.mark.parametrize("name", ["corpus/sentences", "my sentences.txt", "~/nowhere/x", "notes.conllu"])
def test_disambiguate_refuses_what_looks_like_a_file_and_is_none(tag, name):
    assert "no such file" in refusal(*tag, name)


@pytest.mark.parametrize("text", ["~50 boats <word>{}</word> river.", "cash **{}** and/or fee", "a [TGT] {} [TGT] b"])
def test_disambiguate_takes_any_mark_and_any_sentence(tag, text):
    assert succeed(*tag, text.format(WORD)).out.count(f"{WORD}%1:") == 2


def test_a_marked_word_in_a_file_is_tagged_at_its_place_in_the_line(tag):
    write("lines.txt", [line := f"river <word>{WORD}</word> boat"])
    (row,) = csv.DictReader(succeed(*tag, "lines.txt").out.splitlines())
    assert line[int(row["start"]) : int(row["end"])] == row["word"] == WORD


def test_the_text_that_is_tokenised_for_a_words_uses_grows_in_step_with_the_line(monkeypatch):
    lengths, original = [], focus.use_at
    monkeypatch.setattr(focus, "use_at", lambda text, span: lengths.append(len(text)) or original(text, span))
    line = "He sat on the bank, and watched the water. " * 300
    spans = focus.occurrences(line, "bank")
    uses = focus.uses_at(line, spans)
    assert len(uses) == 300 and max(lengths) < 1000
    assert [uses[index] for index in (0, 150, 299)] == [original(line, spans[index]) for index in (0, 150, 299)]


@pytest.fixture
def tagged(real_data, made_up):
    """The rows for one of the linguists' files, with the real WordNet."""
    Path("data").mkdir()
    Path("data/wordnet").symlink_to(real_data / "wordnet")
    write("data/semcor/br-a01", ["<s snum=1>", "<wf lemma=bank lexsn=1:17:01::>bank</wf>", "</s>"])

    def rows(name, *options):
        result = succeed("disambiguate", ORACLE, INPUTS / "linguists/tagging" / name, "--data-dir", "data", *options)
        return list(csv.DictReader(result.out.splitlines()))

    return rows


def test_compounds_accents_and_function_words_get_their_own_entries(tagged):
    lemmas = [row["lemma"] for row in tagged("compounds.txt") if row["word"] not in ("bought", "sent")]
    assert lemmas == ["hot dog", "ice cream", "new york", "well-known", "pilot", "e-mail", "x-ray"]
    assert {"naive", "resume", "cafe"} <= {row["lemma"] for row in tagged("accents.txt")}
    assert [row["key"] for row in tagged("function_words.txt") if row["word"] == "lest"] == [""]


def test_phrasal_verbs_and_abbreviations_get_their_own_entries(tagged):
    write("lines.txt", ["She gave up smoking in the U.S. and sat in the garden."])
    lemmas = [row["lemma"] for row in tagged(Path("lines.txt").resolve())]
    assert {"give up", "u.s."} <= set(lemmas) and "sit in" not in lemmas


def test_a_definition_is_whole_and_has_no_example(tagged):
    definitions = [row["definition"] for row in tagged("definitions.txt", "--pos", "noun", "-n", "20")]
    assert "(physics) electromagnetic radiation that can produce a visual sensation" in definitions
    assert 'significant progress (especially in the phrase "make strides")' in definitions
