"""Reading text files, compressed or not, and saying where in them an error lies."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xopen import xopen

from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_FILE_CHARACTERS, check_limit

PathLike = str | os.PathLike[str]
_COMPRESSED = {".gz", ".xz", ".bz2", ".zst"}
_LONGEST_SHOWN = 60  # Characters of a file's text in an error.
_SAVE_AS_UTF8 = 'save the file as UTF-8 text (for a table in Excel, the type "CSV UTF-8")'


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put the file's name in front of the errors that its content causes."""
    try:
        yield
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise


def read_text(path: PathLike) -> str:
    """UTF-8 text, from a compressed file too."""
    text = read_text_or_blank(path)
    if not text or text.isspace():
        raise InputError("the file is empty")
    return text


def read_text_or_blank(path: PathLike) -> str:
    """Like `read_text`, for a file that may be empty."""
    try:
        with xopen(path, encoding="utf-8-sig", threads=0) as file:
            text = file.read(MAX_FILE_CHARACTERS + 1)
    except UnicodeDecodeError:
        damaged = "the compressed file is damaged, or " if is_compressed(path) else ""  # Its checksum comes last.
        raise InputError(f"{damaged}the encoding is not UTF-8; {_SAVE_AS_UTF8}") from None
    except (MemoryError, ImportError, TypeError):
        raise
    except Exception as error:  # Each decompressor that xopen may choose has its own class of error.
        if isinstance(error, OSError) and error.errno is not None:  # The system's, as for a missing file.
            raise
        raise InputError(f"the compressed file is damaged ({error})") from None
    check_limit("characters in the file", len(text), MAX_FILE_CHARACTERS)
    if "\0" in text:
        raise InputError(f"the encoding is not UTF-8 (the file has zero bytes); {_SAVE_AS_UTF8}")
    return text


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(str(error)) from None


def is_compressed(path: PathLike) -> bool:
    return Path(path).suffix.lower() in _COMPRESSED


def content_suffix(path: PathLike) -> str:
    """The extension in lower case, looking past one of compression."""
    name = Path(Path(path).name.lower())
    if name.suffix in _COMPRESSED:
        name = name.with_suffix("")
    return name.suffix


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def error_at(line: int, message: str) -> InputError:
    return InputError(f"line {line}: {message}")


def shown(text: str) -> str:
    """A piece of a file for an error: quoted, on one line, and short."""
    return repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "...")
