"""The stored keys of a similarity, and the digests by which stored runs know it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import pytest

import wicexp
from wicexp.similarity.stored import fingerprint_entries, from_stored, similarity_digest, to_stored

PATH = Path("similarity.json")
COMMON = {"state": "hidden", "threshold": 0.5, "weights": [1.0, 2.0], "C": 0.2, "sharpness": 3.0}
PROVENANCE = {"fitted_on": "WiC", "fitted_pairs": "ab cd"}
FITTED = "threshold=0.5, weights=[1.0, 2.0], C=0.2, sharpness=3.0"


@dataclass(frozen=True)
class Shifted(wicexp.Similarity):
    shift: float = 0.0


@pytest.mark.parametrize(
    ("entries", "encoding"),
    [
        ({"kind": "weighted"}, f"Similarity(state='hidden', kind='weighted', {FITTED})"),
        (
            {"kind": "best", "clues": ["hidden"], "moments": {"hidden": [[0.0], [1.0]]}},
            f"Combination(state='hidden', kind='best', {FITTED}, "
            "clues=['hidden'], moments={'hidden': [[0.0], [1.0]]})",
        ),
        ({"kind": "shifted", "shift": 2.0}, f"Shifted(state='hidden', kind='shifted', {FITTED}, shift=2.0)"),
    ],
)
def test_a_similarity_keeps_its_stored_keys_and_its_digest(entries, encoding, my_module):
    wicexp.register("similarities", "shifted", Shifted)
    similarity = from_stored(COMMON | PROVENANCE | entries, PATH)
    assert to_stored(similarity) == COMMON | PROVENANCE | entries
    assert fingerprint_entries(similarity) == COMMON | entries
    assert similarity_digest(similarity) == hashlib.sha256(encoding.encode()).hexdigest()


def test_a_value_of_the_wrong_type_is_named_by_its_stored_key():
    with pytest.raises(wicexp.WicexpError, match="at sharpness"):
        from_stored(COMMON | {"kind": "dot", "sharpness": "steep"}, PATH)
