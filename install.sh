#!/bin/sh
# Install wicexp into .venv, at the versions that the tests run on. The Makefile calls this.
set -eu
python=${PYTHON:-python3}
inside=.venv/bin/python

is_supported() {
    "$1" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null
}

if ! is_supported $inside || { [ -n "${PYTHON:-}" ] && [ "$($inside -V)" != "$("$python" -V 2>&1)" ]; }; then
    if ! is_supported "$python"; then
        echo "wicexp needs Python 3.11 to 3.13, but $python is $("$python" -V 2>/dev/null || echo missing)." >&2
        echo "Name another, as in: make PYTHON=python3.12" >&2
        exit 1
    fi
    "$python" -m venv --clear .venv
fi

pip="$inside -m pip install --disable-pip-version-check --constraint constraints.txt"
echo "Installing into .venv. This downloads about 300 MB of libraries, and PyTorch."
if [ "$(uname)" = Linux ] && ! $inside -m pip show --quiet torch 2>/dev/null; then
    if nvidia-smi -L >/dev/null 2>&1; then
        echo "There is a GPU, so PyTorch comes with CUDA: about 2.8 GB."
    else
        echo "There is no GPU, so PyTorch's CPU build will do: about 200 MB."
        # uv knows where PyTorch keeps that build.
        { $pip --quiet uv && UV_HTTP_RETRIES=0 .venv/bin/uv pip install --python $inside --torch-backend cpu \
            --no-deps --constraint constraints.txt torch; } 2>/dev/null ||
            echo "That build cannot be reached. pip takes its usual one, which may bring 2.8 GB of CUDA."
    fi
fi
$pip --no-compile --editable "$1"
# pip would compile on one core. Some libraries hold files for other versions of Python, which fail to no harm.
$inside -m compileall -qq -j 0 .venv/lib || true
