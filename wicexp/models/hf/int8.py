"""Run a transformer's linear layers in int8, except for any that would move its vectors too far from fp32.

This builds on oneDNN, and scales each word's inputs by their own largest value, so no vector depends on its batch. The
int8 of PyTorch, ONNX Runtime and OpenVINO is faster, but lies many times as far from the exact vectors.
"""

import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from wicexp.models.hf.inputs import Subwords, SubwordTokenizer
from wicexp.nn.linears import FastLinears

log = logging.getLogger(__name__)

_CALIBRATION_TEXT = (
    "In 1908 , the old bank on the river Thames raised its rates by 3 % , and nobody knew why . "
    "She said : I would not have played that part for all the money in the world ! Light travels fast ."
)
"""The text on which the int8 scales are calibrated. Editing this text changes all int8 vectors."""
_CHECK_TEXT = (
    "The judge dismissed the case after two witnesses , both from Leeds , failed to appear . Water boils at 100 "
    "degrees . Could you hold the line while I look for his file ? A grey seal swam past the rocks and dived ."
)
"""The text on which int8 is compared with fp32."""
_LEAST_AGREEMENT = 0.99
"""In every layer, the mean cosine between the words' int8 and fp32 vectors must be at least this."""


def quantise_linears(
    linears: FastLinears,
    subwords: SubwordTokenizer,
    word_states: Callable[[Sequence[Subwords]], list[Tensor]],
    model_name: str,
) -> int:
    """Switch `linears` to int8, and return the number of linear layers that had to stay in fp32.

    `word_states` runs the network, and gives the words' states in every layer.
    """
    calibration_sentence, check_sentence = subwords.tokenize([_CALIBRATION_TEXT.split(), _CHECK_TEXT.split()])
    calibration_input = next(subwords.windows(calibration_sentence, wanted=[0]))
    check_input = next(subwords.windows(check_sentence, wanted=range(len(check_sentence.spans))))
    with torch.no_grad():
        exact_layers = word_states([check_input])

    def disagreement() -> float:
        layer_pairs = zip(word_states([check_input]), exact_layers, strict=True)
        mean_cosines = [torch.cosine_similarity(rounded, exact).mean() for rounded, exact in layer_pairs]
        return 1 - float(min(mean_cosines))

    linears.quantise(lambda: word_states([calibration_input]))
    quantised_count = linears.int8_layers
    linears.keep_accurate(disagreement, largest_error=1 - _LEAST_AGREEMENT)
    fp32_count = quantised_count - linears.int8_layers
    if not linears.int8_layers:
        log.warning(f"precision=int8 has no effect on {model_name}: none of its layers can run in int8.")
    elif fp32_count:
        log.info(
            f"{fp32_count} of the {quantised_count} linear layers of {model_name} stay in fp32, "
            "since int8 would change its vectors too much."
        )
    return fp32_count
