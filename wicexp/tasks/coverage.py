"""Tell the user when an encoder cannot read a task's language."""

import logging
from collections.abc import Sequence

from wicexp.encoders.base import Encoder
from wicexp.text.uses import Use

log = logging.getLogger(__name__)

_USES = 100


def warn_if_unread(encoder: Encoder, uses: Sequence[Use], text: str) -> None:
    words = [word for use in uses[:: len(uses) // _USES + 1] for word in use.words if word[:1].isalpha()]
    if len(words) >= _USES and (share := sum(map(encoder.knows, words)) / len(words)) < 0.5:
        log.warning(
            f"The encoder knows only {share:.0%} of the words in {text}, so it cannot read that language, and its "
            "figures there mean little. Try a multilingual one, such as hf:FacebookAI/xlm-roberta-base."
        )
