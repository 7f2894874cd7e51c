"""The word sense disambiguation task."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.made_up import LEMMAS, key, sentence, write
from support.running import QUIET, succeed
from support.suite import ORACLE, chosen
from support.word_uses import WORD

import wicexp
from wicexp.data.paths import Paths
from wicexp.data.semcor import load_tagged, read_instances, read_keys
from wicexp.data.wordnet import open_wordnet
from wicexp.errors import WicexpError
from wicexp.models.tagger.inventory import Inventory
from wicexp.models.tagger.tagged_text import encode_tagged_text
from wicexp.results.metrics import F1
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.wsd.task import grade_answers


def write_senses(name, numbers):
    sentences = []
    keys = []
    for number in numbers:
        mark = f'<instance id="d0.s{number}" lemma="{WORD}" pos="NOUN">{WORD}</instance>'
        words = [*sentence(WORD, number % 2, random.Random(number)).split(), str(number)]
        sentences.append("<sentence>" + "".join(mark if w == WORD else f"<wf>{w}</wf>" for w in words) + "</sentence>")
        keys.append(f"d0.s{number} {key(WORD, number % 2 if number % 5 else 0)}")
    write(f"{name}.data.xml", ["<corpus>", *sentences, "</corpus>"])
    write(f"{name}.gold.key.txt", keys)


def test_disambiguation_takes_test_and_train_by_name_and_never_trains_on_a_test_sentence(score):
    write_senses("w/train", range(30))
    write_senses("w/test", range(24, 36))
    found, metrics, left_out = score("wsd", "task.path=w", "task.train=w")
    assert metrics["test/n"] == 12
    assert left_out == {"training words whose sentence is also in test": 6}
    assert "also in test: 6" in str(found)
    with pytest.raises(WicexpError, match="is also a test sentence"):
        score("wsd", "task.path=w/test.data.xml", "task.train=w/test.data.xml")
    write_senses("two/news", range(4))
    write_senses("two/novels", range(4))
    with pytest.raises(WicexpError, match=r"news\.data\.xml, novels\.data\.xml"):
        score("wsd", "task.path=two")


def test_disambiguation_counts_unknown_keys_and_instances_without_one(score):
    write_senses("w/test", range(12))
    lines = Path("w/test.gold.key.txt").read_text().splitlines()
    write("w/test.gold.key.txt", [*lines[:7], "d0.s7 bn:00008364n", "d0.s8 bn:00008364n"])
    _, metrics, left_out = score("wsd", "task.path=w")
    assert metrics["test/n"] == 7
    assert list(left_out.values()) == [3, 2]
    assert "bn:00008364n" in str(left_out)
    write("w/test.gold.key.txt", ["d0.s0 bn:00008364n"])
    with pytest.raises(WicexpError, match=r"No key .* bn:00008364n"):
        score("wsd", "task.path=w")


def test_the_order_of_the_sentences_changes_no_interval_of_disambiguation(score):
    write_senses("first/test", range(30))
    write_senses("second/test", reversed(range(30)))
    assert score("wsd", "task.path=first")[1] == score("wsd", "task.path=second")[1]


def test_a_definition_does_not_win_by_chance_over_a_sense_that_was_seen(made_up):
    chance = np.random.default_rng(0)
    paths = Paths.from_environment(made_up)

    class Noise(wicexp.Encoder):
        def encode(self, words):
            return chance.normal(size=(len(words), 8))

    wordnet = open_wordnet(paths)
    first_senses = [item for item in load_tagged(paths, wordnet, None) if wordnet.sense(item.keys[0]).rank == 1]
    encoded = encode_tagged_text(Noise(), "hidden", first_senses, None)
    inventory = Inventory(Noise(), "hidden", wordnet, encoded.seen, None)
    candidates = [wordnet.senses(lemma) for lemma in LEMMAS] * 20
    scores = inventory.scores(
        chance.normal(size=(len(candidates), 8)), candidates, Similarity(kind="cosine"), encoded.even_sample
    )
    assert np.mean(np.argmax(scores, 1) == 0) > 0.9


def test_a_lemma_that_wordnet_lacks_costs_recall_alone(made_up):
    shutil.copytree(made_up / "wsd", "mine")
    path = Path("mine/ALL.data.xml")
    path.write_text(path.read_text().replace(f'lemma="{LEMMAS[0]}"', 'lemma="zzz"'))
    result = succeed("evaluate", ORACLE, "task=wsd", "task.path=mine", f"data_dir={made_up}", *QUIET, "run_dir=run")
    assert "'zzz'" in result.err
    assert chosen("run")["wsd"]["test/f1"] == pytest.approx(2 * (5 / 6) / (1 + 5 / 6))


def test_f1_agrees_with_the_standard_scorer(real_data):
    items = read_instances(next((real_data / "wsd").rglob("ALL.data.xml")))
    f1_scores = []
    for path in (real_data / "wsd" / "reference_answers").iterdir():
        answers = read_keys(path)
        grades = grade_answers([answers.get(item.id, [""])[0] for item in items], items)
        f1_scores.append(round(100 * F1.value(grades, grades), 1))
    assert len(items) == 7253
    assert sorted(f1_scores) == [65.2, 76.9]


@pytest.mark.parametrize("prior", [True, False])
def test_the_similarity_is_said_to_have_no_effect_only_with_the_prior(made_up, prior):
    settings = ["task=wsd", f"task.prior={prior}", "similarity=dot", f"data_dir={made_up}"]
    result = succeed("evaluate", ORACLE, *settings, *QUIET)
    assert ("similarity has no effect on wsd" in result.err) == prior
