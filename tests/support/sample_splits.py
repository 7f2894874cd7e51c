"""The sample pairs, as they are and in MCL-WiC's layout."""

from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS, read_wic

BANKS = "We moored the boat by the bank.", "The bank refused my loan."
SPLITS = read_wic(SAMPLE_PAIRS, ["train", "dev", "test"])


def mcl_items(split):
    for at, pair in enumerate(SPLITS[split].pairs):
        item = {"id": f"{split}.{at}", "lemma": pair.lemma, "pos": "NOUN"}
        for side, (words, focus) in enumerate(pair.uses, 1):
            start = len(" ".join([*words[:focus], ""]))
            item |= {
                f"sentence{side}": " ".join(words),
                f"start{side}": str(start),
                f"end{side}": str(start + len(words[focus])),
            }
        yield item, {"id": item["id"], "tag": "FT"[SPLITS[split].labels[at]]}
