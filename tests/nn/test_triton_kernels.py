"""The Triton kernels, without a GPU."""

import sys
from importlib.util import find_spec

import pytest
import torch
from support.running import ROOT, spawn

from wicexp.nn.stacked_lstm import PlainCell, cell_for

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("triton"), reason="Triton exists only for Linux")]
CHECK = [sys.executable, ROOT / "tests" / "support" / "triton_check.py"]


def test_each_kernel_matches_its_plain_reference_in_the_interpreter():
    spawn(CHECK, TRITON_INTERPRET="1")


def test_each_kernel_compiles_for_an_h100(tmp_path):
    spawn(CHECK, TRITON_INTERPRET="", TRITON_CACHE_DIR=str(tmp_path))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which Triton's driver cannot start")
def test_a_triton_that_cannot_start_gives_way_to_the_plain_cell():
    assert cell_for(torch.device("cuda")) is PlainCell
