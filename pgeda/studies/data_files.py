"""The data files that a user's code reads, as Python's audit events show them."""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from types import FrameType

from pgeda.io.user_code import is_library_file

ABSENT = "absent"
# File systems keep times as coarsely as this, so a younger file can be edited again without a change of its time.
_SETTLED_NANOSECONDS = 2 * 10**9
_REMEMBERED_DIGESTS = 4096
_SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")
_NUMBA_CACHE_SUFFIXES = (".nbi", ".nbc")
# These read code, for an import or a traceback. Code has its own fingerprint.
_CODE_READERS = ("importlib._bootstrap", "_frozen_importlib", "zipimport", "linecache", "importlib.metadata")


def file_digest(path: str) -> str:
    """The SHA-256 of a file, or `ABSENT` if it is not a regular file that can be read."""
    try:
        if not os.path.isfile(path):
            return ABSENT
        status = os.stat(path)
        if time.time_ns() - status.st_ctime_ns < _SETTLED_NANOSECONDS:
            return _digest(path)
        return _settled_digest(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError:
        return ABSENT


def _digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(_REMEMBERED_DIGESTS)
def _settled_digest(path: str, stamp: tuple[int, ...]) -> str:
    return _digest(path)


def portable_name(path: str, folder: str) -> str:
    """A path from the study's folder if it lies within, so that the folder can be moved or copied."""
    if Path(path).is_relative_to(folder):
        return Path(path).relative_to(folder).as_posix()
    return path


def changed_files(digests: dict[str, str], folder: str) -> list[str]:
    """The files that no longer have the given digests."""
    return [name for name, digest in digests.items() if file_digest(os.path.join(folder, name)) != digest]


def _modified(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except (OSError, ValueError):
        return None


class FileLog:
    """The files that were opened during `logging_files`, by their portable names.

    Attributes
    ----------
    inputs : dict
        The digest of each file that was only read.
    outputs : set
        The files that were written meanwhile, by any process: logs, caches and a simulator's results.
    written : set
        The outputs that this process wrote itself.
    """

    def __init__(self, folder: str) -> None:
        self.inputs: dict[str, str] = {}
        self.outputs: set[str] = set()
        self.written: set[str] = set()
        self._folder = folder
        self._started = time.time_ns()
        self._modified_when_read: dict[str, int | None] = {}

    def note(self, path: str, is_written: bool) -> None:
        if is_written:
            self.written.add(portable_name(path, self._folder))
        elif path not in self._modified_when_read:
            self._modified_when_read[path] = _modified(path)

    def close(self) -> None:
        self.outputs |= self.written
        for path, when_read in self._modified_when_read.items():
            name = portable_name(path, self._folder)
            is_new = when_read is not None and self._started <= when_read <= time.time_ns()
            if is_new or _modified(path) != when_read:
                self.outputs.add(name)
            elif name not in self.written and not os.path.isdir(path):
                self.inputs[name] = file_digest(path)


_OPEN_LOGS: list[FileLog] = []


@contextmanager
def logging_files(folder: str) -> Iterator[FileLog]:
    """Log the data files that are opened within. The log is complete afterwards."""
    _install_hook()
    log = FileLog(folder)
    _OPEN_LOGS.append(log)
    try:
        yield log
    finally:
        _OPEN_LOGS.remove(log)
        log.close()


@cache
def _install_hook() -> None:
    """Once, since an audit hook cannot be removed."""
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple) -> None:
    if not _OPEN_LOGS:
        return
    if event == "open":
        file, _, flags = arguments
        is_written = bool(flags & (os.O_WRONLY | os.O_RDWR))
    elif event == "os.rename":
        file = arguments[1]
        is_written = True
    else:
        return
    if isinstance(file, int) or not _is_for_user(sys._getframe().f_back):
        return
    path = os.path.abspath(os.fsdecode(file))
    if path.startswith(_SYSTEM_FOLDERS) and not path.startswith("/dev/shm/"):
        return
    if "\0" in path or path.endswith(_NUMBA_CACHE_SUFFIXES) or is_library_file(os.path.dirname(path)):
        return
    for log in _OPEN_LOGS:
        log.note(path, is_written)


def _is_for_user(frame: FrameType | None) -> bool:
    """Whether the user's code asked for a file. What a library reads when it is first imported does not count."""
    while frame is not None:
        if not is_library_file(frame.f_code.co_filename):
            return True
        if str(frame.f_globals.get("__name__")).startswith(_CODE_READERS):
            return False
        frame = frame.f_back
    return False
