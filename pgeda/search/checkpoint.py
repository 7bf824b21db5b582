"""The archive on disk. Each evaluation is written as it finishes, and one process holds the file at a time."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from pgeda._core.errors import InputError
from pgeda.io.checkpoint import Contents, format_header, format_rows, read_checkpoint
from pgeda.io.text import PathLike, is_compressed, naming
from pgeda.io.writing import check_destination, is_stream, write_text
from pgeda.models.space import Points, Space
from pgeda.search.rows import Origin, Rows

BROUGHT_ALONG = -1  # In a file, the generation of a measurement that was made before the run and costs no evaluation.

_HOLDERS: weakref.WeakValueDictionary[Path, Checkpoint] = weakref.WeakValueDictionary()
_TAKING_HOLD = threading.Lock()  # A run waits for a late value to be written, and is not turned away by it.


def _contents(path: Path, space: Space) -> Contents | None:
    """None for a file that is new or empty."""
    return read_checkpoint(path, space) if path.is_file() and path.stat().st_size else None


def _agreed_sense(stored: Contents, sense: str | None) -> str | None:
    if sense is not None and stored.sense not in (None, sense) and stored.points.size:
        raise InputError(
            f"the checkpoint is of a run that {stored.sense}imized, and this one {sense}imizes; "
            f"{stored.sense}imize to resume it, or choose another file"
        )
    return sense or stored.sense


def sense_to_resume(path: PathLike, space: Space, sense: str | None) -> str | None:
    """The sense given, or else the file's. The file is checked, and is not yet taken from the run that holds it."""
    with naming(path):
        stored = _contents(Path(path), space)
        return sense if stored is None else _agreed_sense(stored, sense)


class Checkpoint:
    """An open checkpoint. `rows` are those that it held when it was opened, and `seed` is that of its first run.

    `sense` is the one given, or else the file's. It is None only for a file that does not say.
    With `yields`, a later checkpoint of the same process may take the file over, as when a notebook's cell is rerun.
    """

    def __init__(self, path: PathLike, space: Space, sense: str | None, seed: int, yields: bool = False) -> None:
        if is_compressed(path) or is_stream(path):
            raise InputError(
                f"a checkpoint grows line by line, so it must be a plain file such as run.jsonl, not {path}"
            )
        check_destination(path)
        self.path = Path(path).resolve()
        self.seed = seed
        self.rows = Rows.none(space)
        self.sense = sense
        self._space = space
        self._yields = yields
        self._stamp_when_left: tuple[int, int, int] | None = None
        with ExitStack() as stack, naming(path):
            earlier = _HOLDERS.get(self.path)
            if earlier is not None and earlier._yields:
                earlier.close()
            with _TAKING_HOLD:
                self._hold(stack)
            self._read()
            self._file = stack.enter_context(self.path.open("a", encoding="utf-8"))
            self._files = stack.pop_all()
        self.close: Callable[[], object] = weakref.finalize(self, self._files.close)
        _HOLDERS[self.path] = self

    def _hold(self, stack: ExitStack) -> None:
        from filelock import FileLock, Timeout

        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=0, thread_local=False)
        try:
            stack.enter_context(lock)
        except Timeout:
            raise InputError("another run is using this checkpoint; wait for it, or choose another file") from None

    @property
    def _sign(self) -> int:
        return -1 if self.sense == "min" else 1

    def _read(self) -> None:
        stored = _contents(self.path, self._space)
        if stored is not None:
            self.sense = _agreed_sense(stored, self.sense)
            scores = np.where(stored.values == -np.inf, -np.inf, self._sign * stored.values)
            self.seed = stored.seed
            self.rows = Rows(stored.points, scores, stored.origins, stored.generations, np.arange(len(scores)))
            if stored.is_current and stored.sense == self.sense:
                return
        else:
            self.sense = self.sense or "max"
        self._write_whole(self.rows)

    def _write_whole(self, rows: Rows) -> None:
        write_text(self.path, format_header(self._space, self.seed, self.sense) + self._formatted(rows))

    def _formatted(self, rows: Rows) -> str:
        values = self._sign * rows.values + 0.0
        return format_rows(self._space, rows.points, values, rows.origins.tolist(), rows.generations.tolist())

    def check_held(self) -> None:
        if self._file.closed:
            raise InputError(f"{self.path}: this checkpoint was closed, or a later run has taken it over")

    def _lines(self, points: Points, scores: np.ndarray, origin: Origin, generation: int) -> str:
        count = len(scores)
        return format_rows(self._space, points, self._sign * scores + 0.0, [origin] * count, [generation] * count)

    def log(self, points: Points, scores: np.ndarray, origin: Origin, generation: int) -> None:
        self._write(self._lines(points, scores, origin, generation))

    def leave(self) -> None:
        """Close the file, in such a way that `log_late` can still add to it."""
        with suppress(OSError):
            self._stamp_when_left = self._stamp()
        self.close()

    def log_late(self, points: Points, scores: np.ndarray, origin: Origin, generation: int) -> None:
        """Add values after `leave`, from any thread. They are dropped if another run holds or has changed the file."""
        with _TAKING_HOLD, suppress(InputError, OSError), ExitStack() as stack:
            self._hold(stack)
            if self._stamp() == self._stamp_when_left:
                with self.path.open("a", encoding="utf-8") as file:
                    file.write(self._lines(points, scores, origin, generation))
                self._stamp_when_left = self._stamp()

    def _stamp(self) -> tuple[int, int, int]:
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def drop_last_failures(self, count: int) -> None:
        self._read()
        is_kept = np.ones(self.rows.size, bool)
        is_kept[np.flatnonzero(np.isnan(self.rows.values))[::-1][:count]] = False
        self.replace_rows(self.rows.part(is_kept))

    def log_rows(self, rows: Rows) -> None:
        self._write(self._formatted(rows))

    def replace_rows(self, rows: Rows) -> None:
        self.check_held()
        self._write_whole(rows)
        self._file.close()
        self._file = self._files.enter_context(self.path.open("a", encoding="utf-8"))

    def _write(self, lines: str) -> None:
        self.check_held()
        self._file.write(lines)
        self._file.flush()
