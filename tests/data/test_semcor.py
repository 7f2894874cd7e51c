"""Reading SemCor."""

from wicexp.data.paths import Paths
from wicexp.data.semcor import load_tagged
from wicexp.data.wordnet import load_wordnet


def test_all_of_semcor_is_read(real_data):
    paths = Paths(str(real_data), None, True)
    assert len(load_tagged(paths, load_wordnet(paths))) == 226_036  # As Raganato et al. (2017) count them.
