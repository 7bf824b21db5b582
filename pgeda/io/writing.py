"""Writing to a path: a file whole or not at all, and a pipe or a device as the stream that it is."""

import os
import shutil
import sys
import uuid
from contextlib import suppress
from pathlib import Path

from xopen import xopen

from pgeda._core.errors import InputError
from pgeda.io.text import PathLike, content_suffix

# Paths here name an open descriptor. It may lead to a file that a shell appends to, which must not be truncated.
_DESCRIPTOR_FOLDERS = ("/dev/fd", "/proc/self/fd")
_STANDARD_DESCRIPTORS = {"/dev/stdout": 1, "/dev/stderr": 2}


def _descriptor(path: PathLike) -> int | None:
    folder, name = os.path.split(path)
    if folder in _DESCRIPTOR_FOLDERS and name.isdecimal():
        return int(name)
    return _STANDARD_DESCRIPTORS.get(os.fspath(path))


def is_stream(path: PathLike) -> bool:
    """Whether a path leads to a pipe, a device or an open descriptor."""
    if _descriptor(path) is not None:
        return True
    target = Path(path)
    return target.exists() and not target.is_file() and not target.is_dir()


def destination_suffix(path: PathLike, for_streams: str) -> str:
    """The extension that chooses the format. A stream such as /dev/stdout has none, and takes `for_streams`."""
    suffix = content_suffix(path)
    if not suffix and is_stream(path):
        return for_streams
    return suffix


def check_destination(path: PathLike) -> None:
    if is_stream(path):
        return
    target = Path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"cannot write {path}: it must be a file in a folder that exists")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")


def write_text(path: PathLike, text: str | bytes) -> None:
    """Write to a path, compressed if its extension says so. What is there keeps its kind, mode, owner and links."""
    check_destination(path)
    content = text.encode() if isinstance(text, str) else text
    descriptor = _descriptor(path)
    try:
        if descriptor is not None:
            sys.stdout.flush()
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(content)
        elif is_stream(path):
            _write(path, content)
        else:
            _write_whole(Path(path).resolve(), content)
    except OSError as error:
        error.filename = os.fspath(path)  # Not the draft's name, which means nothing to the user.
        raise


def _write(path: PathLike, content: bytes) -> None:
    with xopen(path, "wb", threads=0) as file:
        file.write(content)


def _write_whole(target: Path, content: bytes) -> None:
    """Write a draft beside the target, and rename it."""
    old = target.stat() if target.exists() else None
    if old is not None and (old.st_nlink > 1 or not os.access(target.parent, os.W_OK)):
        _write(target, content)  # A rename would cut the other links, or is not allowed.
        return
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        if old is not None:
            draft.touch(mode=0o600)
            with suppress(OSError, AttributeError):  # Only root may give a file away; Windows has no chown.
                os.chown(draft, old.st_uid, old.st_gid)
            shutil.copymode(target, draft)
        _write(draft, content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
