"""Reading text files, compressed or not, and saying where in them an error lies."""

import lzma
import os
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xopen import xopen

from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_FILE_CHARACTERS, check_limit

PathLike = str | os.PathLike[str]
_COMPRESSED = {".gz", ".xz", ".bz2", ".zst"}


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
    try:
        with xopen(path, encoding="utf-8-sig", threads=0) as file:
            text = file.read(MAX_FILE_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise InputError("the encoding is not UTF-8; save the file as UTF-8 text") from None
    except (EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"the compressed file is damaged ({error})") from None
    check_limit("characters in the file", len(text), MAX_FILE_CHARACTERS)
    if "\0" in text:
        raise InputError("the encoding is not UTF-8 (the file has zero bytes); save the file as UTF-8 text")
    if not text or text.isspace():
        raise InputError("the file is empty")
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
