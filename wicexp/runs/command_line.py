"""The command that made a run, as text that a shell can run, and the file `command.sh` that keeps it."""

import logging
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from wicexp.components.component import HYDRA_TARGET_KEY
from wicexp.components.secrets import may_be_secret
from wicexp.config.compose import GROUPS, escape_references
from wicexp.io.files import write_text

log = logging.getLogger(__name__)

_FILE = "command.sh"
FORMAT = 1
"""The version of command.sh, which its first line gives."""
_HEADER_START = "# The commands that made this wicexp run, oldest first."

_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z_/.][A-Za-z0-9_./:@+-]*")
_HYDRA_CONSTANTS = ("null", "true", "false", "inf", "nan")
_SURROGATE_OFFSET = 0xDC00
"""Python represents a byte of a file name that is not UTF-8 by the code point at this offset plus the byte."""


@dataclass(frozen=True)
class _Withheld:
    """A setting whose value is not written down. The command takes it from a shell variable."""

    key: str
    reason: str

    def as_shell_word(self) -> str:
        """Return key=${VARIABLE:?reason}, which makes the shell stop with the reason unless the variable is set."""
        variable = re.sub(r"[^A-Z0-9]+", "_", self.key.upper()).strip("_")
        reason = re.sub(r"[^\w .]", "", self.reason, flags=re.ASCII)
        return f'{shlex.quote(self.key + "=")}"${{VALUE_OF_{variable}:?{reason}}}"'


def typed_command(command: str, arguments: Sequence[str]) -> str:
    """Give the shell's text for `wicexp COMMAND ARGUMENTS...` in the working folder, without its secrets."""
    return _shell_text(command, arguments)


def equivalent_command(command: str, overrides: Sequence[str], settings: Mapping[str, object]) -> str:
    """Give the shell's text for the command that does what a Python job does.

    `settings` are the job's keywords, with every path as a string. A Python object becomes a shell variable.
    """
    flags: list[str] = []
    keywords: list[str | _Withheld] = []
    for key, value in settings.items():
        if key == "config_dir":
            folders = value if isinstance(value, list) else [value]
            flags += _search_path_arguments([str(folder) for folder in folders if folder])
        else:
            keywords += _overrides_for(key, value)
    return _shell_text(command, [*flags, *overrides, *keywords])


def record_command(run_folder: Path, command_line: str) -> None:
    """Append a command to the run folder's command.sh, unless it is the same as the last command there."""
    path = run_folder / _FILE
    text = f"{_HEADER_START} Format {FORMAT}.\n"
    if path.exists():
        text = path.read_text("utf-8", "replace")
    if not text.startswith(_HEADER_START):  # The user may have put a command.sh into an older run's folder.
        log.warning(f"wicexp did not write {path}, so it stays as it is, and this command is not recorded.")
        return
    is_repeat = text.endswith(f"\n{command_line}\n")
    if is_repeat:
        return
    write_text(path, f"{text}\n# {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC\n{command_line}\n")


def _shell_text(command: str, arguments: Sequence[str | _Withheld]) -> str:
    words = ["wicexp", command]
    for argument in arguments:
        if isinstance(argument, str):
            argument = _without_secret(argument)
        words.append(argument.as_shell_word() if isinstance(argument, _Withheld) else _shell_word(argument))
    return f"cd {_shell_word(str(Path.cwd()))} && {' '.join(words)}"


def _shell_word(text: str) -> str:
    """Quote for a POSIX shell. A byte of a file's name that is not UTF-8 is spelled out for printf."""
    segments = re.split(r"([\udc80-\udcff])", text)
    if len(segments) == 1:
        return shlex.quote(text)
    # The segments alternate: text, surrogate, text, and so on.
    word = shlex.quote(segments[0])
    for surrogate, following in zip(segments[1::2], segments[2::2], strict=True):
        byte = ord(surrogate) - _SURROGATE_OFFSET
        word += f"\"$(printf '\\{byte:o}')\"{shlex.quote(following)}"
    return word


def _without_secret(argument: str) -> str | _Withheld:
    key, _, value = argument.partition("=")
    holds_secret = may_be_secret(key, value)
    return _Withheld(key, "This value may be a secret and was not recorded") if value and holds_secret else argument


def _search_path_arguments(folders: list[str]) -> list[str]:
    """Return the arguments that add config folders. Hydra takes one --config-dir, so the rest use hydra.searchpath."""
    if not folders:
        return []
    arguments = [f"--config-dir={folders[0]}"]
    further = [f"file://{Path(folder).expanduser().resolve()}" for folder in folders[1:]]
    if further:
        arguments.append(f"hydra.searchpath={_hydra_text(further)}")
    return arguments


def _overrides_for(key: str, value: object) -> Iterator[str | _Withheld]:
    """Turn one keyword of a Python job into overrides."""
    if key == "logger" and value in (None, False):
        yield "logger=none"
    elif key in GROUPS and isinstance(value, str):
        yield f"{key}={value}"
    elif isinstance(value, dict) and (HYDRA_TARGET_KEY not in value or key == "optimizer"):
        for inner_key, inner_value in value.items():
            yield from _overrides_for(f"{key}.{inner_key}", inner_value)
    elif _is_plain(value):
        yield f"{key}={_hydra_text(value)}"
    else:
        yield _Withheld(key, f"The job was given the Python object {_object_name(value)}")


def _is_plain(value: object) -> bool:
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, bool | int | float | str)


def _object_name(value: object) -> str:
    if isinstance(value, list):
        return " and ".join(_object_name(item) for item in value if not _is_plain(item))
    return str(getattr(value, "__name__", type(value).__name__))  # Only classes and functions have a __name__.


def _hydra_text(value: object) -> str:
    """Write a plain value in the grammar of Hydra's overrides."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{','.join(map(_hydra_text, value))}]"
    if not isinstance(value, str):
        return str(value)
    looks_like_a_number = re.match(r"\.\d", value)
    if _NEEDS_NO_QUOTES.fullmatch(value) and value.lower() not in _HYDRA_CONSTANTS and not looks_like_a_number:
        return value
    return QuotedString(escape_references(value), Quote.double).with_quotes()
