"""The hashes of a user's code among the fingerprints in run.json. Their names are phrases, since messages show them."""

from collections.abc import Mapping

CODE_OF = "the code of "
"""The prefix of a fingerprint that is a hash of a user's source code."""
DEFINITION_OF = "the file, the arguments or a helper of "
"""The prefix of a fingerprint that also covers all else that a user's component depends on."""


def code_digests(fingerprints: Mapping[str, str | None]) -> dict[str, str | None]:
    """Return the hash of each of the user's components, by names such as "the model".

    If a run has both fingerprints of a component, `DEFINITION_OF` is used, since it covers more.
    """
    digests = {}
    for prefix in (CODE_OF, DEFINITION_OF):
        for name, digest in fingerprints.items():
            if name.startswith(prefix):
                digests[name.removeprefix(prefix)] = digest
    return digests
