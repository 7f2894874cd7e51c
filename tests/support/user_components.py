"""A user's encoder, and the arguments that try a user's components."""

from support.running import QUIET, TINY

SCORE = ["task=sample_pairs", *QUIET]
LENGTHS = """
class Lengths(wicexp.Encoder):
    def encode(self, words):
        return np.array([[len(word), len(words)] for word in words])
"""
OWN_MODEL = [setting for setting in TINY if not setting.startswith("model.")]
