"""A model refuses text in a language that it does not read."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from support.made_up import write
from support.running import QUIET, refusal, succeed
from support.word_uses import BANKS

import wicexp
from wicexp.data.text.languages import foreign_language

FOREIGN = {
    "de": ("Schloss", "Das Schloss an der Tür ist kaputt.", "Der König wohnt in einem alten Schloss."),
    "fr": ("avocat", "Il mange un avocat bien mûr.", "Mon avocat plaide demain devant le juge."),
    "ru": ("замок", "На двери висит замок.", "Старый замок стоит на горе."),
    "zh": ("苹果", "我吃了一个苹果。", "苹果发布了新手机。"),
    "ar": ("عين", "شرب من عين الماء في الجبل.", "فتح عين واحدة ونظر إليها."),
}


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
        ["senses", word, "lines.txt"],
        ["change", "lines.txt", "lines.txt", "--words", word],
    ):
        assert "reads only 'en'. Use a multilingual one" in refusal(command, english, *arguments)
    assert "only for English" in refusal("disambiguate", english, "lines.txt", "--data-dir", made_up)
    assert "score" in succeed("compare", english, *sentences, "--word", word, "--language", "en").out
    assert "reads only 'en'" in refusal("compare", english, *BANKS, "--word", "bank", "--language", language)


def test_a_file_is_judged_whole_and_its_few_foreign_lines_are_counted(english, made_up):
    write("lines.txt", [*[BANKS[0]] * 512, FOREIGN["de"][1]])
    assert "1 of the 513" in succeed("embed", english, "lines.txt", "-o", "out.npz").err
    assert "1 of the 513" in succeed("disambiguate", english, "lines.txt", "--data-dir", made_up).err


def test_a_foreign_row_among_english_ones_is_a_bad_row(english):
    write("pairs.csv", ["word,sentence1,sentence2", ",".join(["bank", *BANKS]), ",".join(FOREIGN["ru"])])
    first, second = csv.DictReader(succeed("score", english, "pairs.csv", "--skip-bad").out.splitlines())
    assert first["score"]
    assert not second["score"]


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
