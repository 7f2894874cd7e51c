"""Reading SemCor."""

from wicexp.lexicon.tagged import load_tagged
from wicexp.lexicon.wordnet import load_wordnet
from wicexp.paths import Paths


def test_all_of_semcor_is_read(real_data):
    paths = Paths(str(real_data), None, True)
    assert len(load_tagged(paths, load_wordnet(paths))) == 226_036  # As Raganato et al. (2017) count them.
