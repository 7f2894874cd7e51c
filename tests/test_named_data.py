"""A task reads the file that was named, counts what it leaves out, and ignores the order of rows."""

import json
import random
import shutil
from pathlib import Path

import openpyxl
import pytest
from made_up import LEMMAS, Noise, Oracle, key, sentence, write
from support import QUIET, refusal, succeed

import wicexp
from wicexp.errors import WicexpError

WORD = LEMMAS[0]


@pytest.fixture
def score(made_up):
    def evaluate(task, *overrides, encoder=None):
        found = wicexp.evaluate(encoder or Oracle(), task, *overrides, *QUIET, data_dir=made_up)
        left_out = json.loads((found.run_dir / "results.json").read_text())["tasks"][task]["left_out"]
        return found, next(record.metrics for record in found.records if record.chosen), left_out

    return evaluate


def write_substitutes(name, lemmas, count, substitutes="river 2;money 1;"):
    """The ids begin anew with each lemma."""
    chance = random.Random(name)
    items = [(lemma, number) for lemma in lemmas for number in range(1, count + 1)]
    write(f"{name}.gold", [f"{lemma}.n {number} :: {substitutes}" for lemma, number in items])
    write(f"{name}.preprocessed", [f"{w}.n\t{n}\t2\t{sentence(w, chance.randrange(2), chance)}" for w, n in items])


def test_substitution_scores_the_gold_that_is_named_with_its_own_sentences(score):
    write_substitutes("sets/medical", [WORD], 7)
    _, alone, _ = score("lexsub", "task.path=sets")
    write_substitutes("sets/legal", [WORD], 3)
    write_substitutes("sets/zoology", [WORD], 9)
    assert score("lexsub", "task.path=sets/medical.gold")[1] == alone and alone["test/n"] == 7
    with pytest.raises(WicexpError, match=r"several files.*legal\.gold, medical\.gold, zoology\.gold"):
        score("lexsub", "task.path=sets")


def test_substitution_keeps_the_items_that_share_an_id_and_gives_one_lemma_an_interval(score):
    write_substitutes("all/items", LEMMAS, 4)
    assert score("lexsub", "task.path=all")[1]["test/n"] == 4 * len(LEMMAS)
    write_substitutes("one/items", [WORD], 12, "river 3;money 1;")
    _, metrics, _ = score("lexsub", "task.path=one")
    assert metrics["test/gap_low"] < metrics["test/gap_high"]
    write("one/items.gold", [f"{WORD}.n 1 :: river 1;"] * 2)
    with pytest.raises(WicexpError, match=r"line 2: .* has come before"):
        score("lexsub", "task.path=one")


def test_substitution_says_why_no_item_is_left(score):
    write_substitutes("sets/items", [WORD], 3, "two words 1;")
    with pytest.raises(WicexpError, match="no item with a substitute of one word"):
        score("lexsub", "task.path=sets")


def write_ratings(path, count, copies=1):
    chance = random.Random(count)
    rows = [
        f"{WORD},{sentence(WORD, 0, chance)},{sentence(WORD, n % 2, chance)},{chance.random()}" for n in range(count)
    ]
    write(path, ["word,sentence1,sentence2,rating", *rows * copies])


def test_ratings_in_a_folder_are_its_test_file(score):
    for split, count in (("dev", 5), ("test", 7), ("train", 9)):
        write_ratings(f"mine/{split}.csv", count)
    assert score("graded", "task.path=mine")[1]["test/n"] == 7
    Path("mine/test.csv").unlink()
    with pytest.raises(WicexpError, match=r"dev\.csv, train\.csv"):
        score("graded", "task.path=mine")


def test_copies_of_a_rated_pair_and_the_order_of_rows_do_not_narrow_its_interval(score):
    write_ratings("once.csv", 6)
    write_ratings("raters.csv", 6, copies=50)
    header, *rows = Path("raters.csv").read_text().splitlines()
    write("raters.csv", [header, *reversed(rows)])
    once, raters = (score("graded", f"task.path={name}.csv")[1] for name in ("once", "raters"))
    for end in ("low", "high"):
        assert raters[f"test/spearman_{end}"] == pytest.approx(once[f"test/spearman_{end}"], abs=1e-5)


def write_senses(name, numbers):
    sentences, keys = [], []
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
    assert metrics["test/n"] == 12 and left_out == {"training words whose sentence is also in test": 6}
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
    assert metrics["test/n"] == 7 and list(left_out.values()) == [3, 2] and "bn:00008364n" in str(left_out)
    write("w/test.gold.key.txt", ["d0.s0 bn:00008364n"])
    with pytest.raises(WicexpError, match=r"No key .* bn:00008364n"):
        score("wsd", "task.path=w")


def test_the_order_of_the_sentences_changes_no_interval_of_disambiguation(score):
    write_senses("first/test", range(30))
    write_senses("second/test", reversed(range(30)))
    assert score("wsd", "task.path=first")[1] == score("wsd", "task.path=second")[1]


def test_usage_graphs_count_the_judgements_that_name_no_use(score, made_up):
    uses = Path(shutil.copytree(made_up / "dwug", "mine"), "data", WORD, "uses.csv")
    uses.write_text(uses.read_text().replace("u3\t", "renamed\t").replace("u4\t", "other\t"))
    assert score("dwug", "task.path=mine")[2] == {"judgements that name a use which uses.csv lacks": 2}


def test_the_order_of_a_graphs_uses_changes_no_figure(score, made_up):
    for uses in Path(shutil.copytree(made_up / "dwug", "mine")).rglob("uses.csv"):
        header, *rows = uses.read_text().splitlines()
        write(uses, [header, *reversed(rows)])
    first, second = (score("dwug", *path, encoder=Noise())[0].records for path in ([], ["task.path=mine"]))
    assert [record.metrics for record in first] == [pytest.approx(record.metrics) for record in second]


@pytest.fixture
def tune(trained, made_up):
    sizes = ["model.width=8", "model.hidden=8", "model.layers=0", "model.definitions=0", "trainer.max_steps=1"]
    return ["train", f"model_dir={trained}", f"data_dir={made_up}", *sizes, "task=none", *QUIET]


def write_tagged(senses, offsets=""):
    chance = random.Random(0)
    rows = [
        f"{sentence(WORD, number % 2, chance)},{WORD},{sense},{offsets or ','}" for number, sense in enumerate(senses)
    ]
    write("tagged.csv", ["sentence,word,sense,start,end", *rows])


def test_tagged_offsets_that_miss_the_word_and_mistyped_keys_are_named(tune):
    command = [*tune, "experiment=sense_tune", "model.tagged=[tagged.csv]", "model.benchmarks=[]"]
    write_tagged(["river", "money"], "0,3")
    assert "2 bad rows" in refusal(*command) and f"no form of {WORD!r}" in refusal(*command)
    write_tagged([key(WORD, 0), key(WORD, 1)] * 4 + [f"{WORD}%1:99:00::"] * 3)
    notes = succeed(*command).err
    assert "3 rows of tagged.csv are left out" in notes and "Learning from 8 uses" in notes


@pytest.mark.parametrize("end", [".", ""])
def test_distillation_reads_a_corpus_in_lower_case_and_refuses_one_that_gives_nothing(tune, trained, end):
    command = [*tune, "experiment=distil", f"teacher={trained}", "model.layers=0", "model.benchmarks=[]", "data=text"]
    write("lower.txt", [f"the boat left the river {number} {end} " * 20 + "\n" for number in range(5)])
    assert f"The corpus gives {100 if end else 15} sentences" in succeed(*command, "data.path=lower.txt").err
    write("short.txt", ["Too short.", "Also short."])
    assert "gives no sentence to learn from. 2 of its" in refusal(*command, "data.path=short.txt")


def test_a_score_on_a_benchmark_that_the_training_text_was_not_checked_for_is_marked(tune, made_up):
    notes = succeed(*tune, "experiment=sense_tune", "model.benchmarks=[usim,mcl_wic]", "run_dir=tuned").err
    assert "cannot be checked for the sentences of mcl_wic" in notes
    assert wicexp.load("tuned").training().checked_tasks == ["usim"]
    found = wicexp.evaluate("tuned", ["usim", "raw_c"], *QUIET, data_dir=made_up)
    assert "not checked for the sentences of RAW-C" in str(found) and "sentences of Usim" not in str(found)
    assert "sense_tune †" in str(found)


def test_without_onednn_the_default_int8_gives_way_and_a_typed_one_is_refused(tune, bert, monkeypatch):
    monkeypatch.setattr("torch.backends.mkldnn.is_available", lambda: False)
    command = [*tune, "experiment=sense_tune", f"model_dir={bert}", "model.benchmarks=[]", "trainer.accelerator=cpu"]
    assert "encodes in fp32" in succeed(*command).err
    assert "Give model.precision=32" in refusal(*command, "model.precision=int8")


def test_a_workbook_with_pairs_in_two_sheets_is_refused(trained):
    book = openpyxl.Workbook()
    book.active.append(["Notes, which are no table"])
    for name in ("first", "second"):
        book.create_sheet(name).append(["word", "sentence1", "sentence2"])
    book["first"].append(["bank", "A bank.", "The bank."])
    book.save("pairs.xlsx")
    assert len(succeed("score", trained, "pairs.xlsx").out.splitlines()) == 2
    book["second"].append(["bank", "One bank.", "That bank."])
    book.save("pairs.xlsx")
    assert "sheets 'first', 'second'" in refusal("score", trained, "pairs.xlsx")
