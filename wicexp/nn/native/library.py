"""Compile the CPU kernels on first use and cache them. If compiling fails, callers fall back to PyTorch."""

import ctypes
import hashlib
import logging
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from wicexp.data.paths import default_cache_folder
from wicexp.errors import WicexpError
from wicexp.io.drafts import atomic_file

log = logging.getLogger(__name__)

MULTIPLE = 64
"""The kernels take widths and cell counts that are a multiple of this."""

_SOURCES = Path(__file__).parent
_FLAGS = ["-O2", "-std=c++17", "-shared", "-fPIC", "-fopenmp", "-ffp-contract=fast", "-fno-strict-aliasing"]
# The flags are listed, instead of -march=native, so that cluster nodes with different CPUs can share a cache.
_INSTRUCTIONS = {
    "AVX2": ["-mavx2", "-mfma"],
    "AVX512": ["-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq", "-mfma"],
}
_BF16 = ["-mavx512bf16", "-DBF16"]
_CHECKSUM_BYTES = 32
_KEY_LENGTH = 16
_COMPILE_TIMEOUT_SECONDS = 300
_ISAS_WITHOUT_BF16 = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX2_VNNI_2", "AVX512_CORE", "AVX512_CORE_VNNI")


def cpu_has_bf16() -> bool:
    """Whether the processor has bf16 instructions, and PyTorch has not been told to use older instructions."""
    isa_limit = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    is_allowed = torch.backends.cpu.get_cpu_capability() == "AVX512" and isa_limit.upper() not in _ISAS_WITHOUT_BF16
    return is_allowed and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def library_for(values: Tensor, *sizes: int) -> ctypes.CDLL | None:
    """Return the kernels for the current autocast precision, or None if they do not support this tensor or sizes."""
    is_cpu_fp32 = values.device.type == "cpu" and values.dtype == torch.float32
    if not is_cpu_fp32 or any(size % MULTIPLE != 0 for size in sizes):
        return None
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
    return library(dtype)


@cache
def library(dtype: torch.dtype) -> ctypes.CDLL | None:
    """Load or compile the kernels that multiply in `dtype`. Return None if this machine cannot run them."""
    instructions = _INSTRUCTIONS.get(torch.backends.cpu.get_cpu_capability())
    is_bf16 = dtype == torch.bfloat16 and cpu_has_bf16()
    if sys.platform != "linux" or not instructions:
        log.info("Using PyTorch's own LSTM, which is slower: the CPU kernels need Linux on x86-64 with AVX2.")
        return None
    if not (is_bf16 or dtype == torch.float32):
        return None
    flags = _FLAGS + instructions
    if is_bf16:
        flags += _BF16
    source_paths = sorted([*_SOURCES.glob("*.h"), *_SOURCES.glob("*.cpp")])
    sources = [source_path.read_bytes() for source_path in source_paths]
    build_description = repr((sources, flags, platform.libc_ver()))
    key = hashlib.sha256(build_description.encode()).hexdigest()[:_KEY_LENGTH]
    path = default_cache_folder() / "kernels" / f"{key}.so"
    cached = _load_cached(path)
    if cached:
        return cached
    try:
        return _compile(flags, path)
    except (OSError, subprocess.SubprocessError) as error:
        log.info(f"Using PyTorch's own LSTM, which is slower: the CPU kernels need g++ 10 or newer ({_cause(error)}).")
        return None


def _load_cached(path: Path) -> ctypes.CDLL | None:
    """Load a compiled library if the checksum at its end is right. A truncated file would crash the loader."""
    with suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[:-_CHECKSUM_BYTES]).digest() == content[-_CHECKSUM_BYTES:]:
            return ctypes.CDLL(str(path))
    return None


def _compile(flags: list[str], path: Path) -> ctypes.CDLL:
    """Compile the kernels, cache the library at `path` with a checksum appended, and load the library."""
    compiler = shlex.split(os.environ.get("CXX", "")) or [shutil.which("g++") or "c++"]
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "kernels.so")
        command = [*compiler, *flags, str(_SOURCES / "kernels.cpp"), "-o", str(built)]
        subprocess.run(
            command, check=True, capture_output=True, text=True, errors="replace", timeout=_COMPILE_TIMEOUT_SECONDS
        )
        content = built.read_bytes()
        # If the cache is read-only, use the temporary file. The next process will compile again.
        with suppress(WicexpError), atomic_file(path) as file:
            file.write(content + hashlib.sha256(content).digest())
        return _load_cached(path) or ctypes.CDLL(str(built))


def _cause(error: Exception) -> str:
    if isinstance(error, subprocess.CalledProcessError):
        return next((line for line in error.stderr.splitlines() if "error" in line), "the compiler failed")
    return "no compiler was found" if isinstance(error, FileNotFoundError) else str(error)
