"""Compiling and loading the native kernels."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import torch
from support.running import TRAIN, results, spawn, succeed, weights

from wicexp.nn.native.library import library

needs_kernels = pytest.mark.skipif(
    sys.platform != "linux" or not torch.backends.cpu.get_cpu_capability().startswith("AVX") or not shutil.which("g++"),
    reason="the kernels need Linux on x86-64, and g++",
)


@needs_kernels
@pytest.mark.slow
def test_kernels_compile_once_and_a_damaged_copy_is_replaced(monkeypatch):
    assert library(torch.float32)
    shutil.copytree(Path(os.environ["WICEXP_CACHE"], "kernels"), "cache/kernels")
    shutil.copytree("cache", "damaged")
    for path in Path("damaged/kernels").iterdir():
        path.write_bytes(path.read_bytes()[:5000])
    with monkeypatch.context() as patch:
        patch.setenv("CXX", "no-such-compiler")
        patch.setenv("WICEXP_CACHE", str(Path("cache").resolve()))
        assert library.__wrapped__(torch.float32)
        patch.setenv("WICEXP_CACHE", str(Path("damaged").resolve()))
        assert library.__wrapped__(torch.float32) is None
    monkeypatch.setenv("WICEXP_CACHE", str(Path("damaged").resolve()))
    assert library.__wrapped__(torch.float32)


@needs_kernels
@pytest.mark.parametrize("has_compiler", [True, False])
@pytest.mark.slow
def test_older_processor_trains_the_same_model_with_or_without_a_compiler(tiny, has_compiler):
    arguments = [*tiny, "trainer.max_steps=10"]
    succeed("train", *arguments, "trainer.precision=32", "run_dir=here")
    older = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "CXX": ""}
    older |= {} if has_compiler else {"PATH": ""}
    result = spawn([*TRAIN, *arguments, "run_dir=older", "cache_dir=cache"], **older)
    assert "32-true" in result.err
    assert ("no compiler was found" in result.err) != has_compiler
    assert Path("cache/kernels").exists() == has_compiler
    here, there = (results(name)[0]["metrics"]["valid/pseudo_perplexity"] for name in ("here", "older"))
    assert there == pytest.approx(here, rel=1e-3)
    torch.testing.assert_close(weights("older")["embedding"], weights("here")["embedding"], atol=1e-3, rtol=0)
