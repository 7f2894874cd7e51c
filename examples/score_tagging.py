"""Score `model.tag` on the all-words disambiguation sets, given only each sentence's text.

    python examples/score_tagging.py ALL.data.xml ALL.gold.key.txt

The standard protocol gives a system each target's span, lemma and part of speech. Here the model finds them itself. A
target counts as right only if a tag overlaps it and has one of its gold keys.
"""

import argparse
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import wicexp

_QUOTES = {"``": '"', "''": '"'}
_CLOSING_TOKENS = {".", ",", ";", ":", "!", "?", ")", "%", "'s", "n't"}


def raw_sentence(sentence: ElementTree.Element) -> tuple[str, dict[str, tuple[int, int]]]:
    """Join a sentence's tokens as a writer would. Return the text, and the span of each target by its id."""
    text = ""
    spans = {}
    for token in sentence:
        word = token.text or ""
        word = _QUOTES.get(word, word).replace("_", " ")
        if text and word not in _CLOSING_TOKENS:
            text += " "
        if token.tag == "instance":
            spans[token.attrib["id"]] = (len(text), len(text) + len(word))
        text += word
    return text, spans


def main() -> None:
    """Print the share of the targets with each outcome."""
    parser = argparse.ArgumentParser(description="Score model.tag on raw sentences.")
    parser.add_argument("data", type=Path, help="a file such as ALL.data.xml")
    parser.add_argument("gold", type=Path, help="a file such as ALL.gold.key.txt")
    parser.add_argument("--model", help="a model folder (default: the default model)")
    options = parser.parse_args()

    gold_keys = {}
    for line in options.gold.read_text("utf-8").splitlines():
        target_id, *keys = line.split()
        gold_keys[target_id] = keys
    lines = []
    targets = {}
    line_start = 0
    for sentence in ElementTree.parse(options.data).iter("sentence"):
        line, spans = raw_sentence(sentence)
        lines.append(line)
        for target_id, (start, end) in spans.items():
            targets[target_id] = range(line_start + start, line_start + end)
        line_start += len(line) + 1

    tags = wicexp.load(options.model, language="en").tag("\n".join(lines))
    tag_at = {offset: tag for tag in tags for offset in range(tag.start, tag.end)}
    outcomes: Counter[str] = Counter()
    for target_id, offsets in targets.items():
        overlapping = {tag_at[offset] for offset in offsets if offset in tag_at}
        found_keys = {tag.sense.key for tag in overlapping if tag.sense}
        if not found_keys.isdisjoint(gold_keys[target_id]):
            outcomes["right"] += 1
        elif found_keys:
            outcomes["another sense"] += 1
        else:
            outcomes["no sense fits" if overlapping else "not tagged"] += 1
    for outcome, count in outcomes.most_common():
        print(f"{outcome}: {count / len(targets):.1%} of {len(targets):,}")


if __name__ == "__main__":
    main()
