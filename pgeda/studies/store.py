"""Finished jobs in SQLite. A job's key is a hash of all that its outcome depends on."""

import errno
import json
import os
import sqlite3
import threading
import time
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from pgeda._core.errors import InputError
from pgeda.io.text import PathLike
from pgeda.io.writing import check_destination

FORMAT_VERSION = 2
_APPLICATION = 0x70676564  # "pged"
_LOCK_SECONDS = 60  # How long to wait for another study that is writing to the same file.
# A commit waits for the disk. After one, rows gather for some times as long, so that quick runs are not held up.
_PAUSE_IN_COMMITS = 20
_LONGEST_PAUSE_SECONDS = 0.5

# Format 1 also stored what Ctrl-C had cut short, and of a population or an unproved optimum it does not say whether
# that happened. Those rows stay, under keys that no job has.
_CREATE_OR_UPGRADE = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS jobs (key TEXT PRIMARY KEY, seed INTEGER, settings TEXT, package_version TEXT, outcome TEXT);
CREATE TABLE IF NOT EXISTS snapshots (identity TEXT, snapshot TEXT);
UPDATE jobs SET key = 'unverified ' || key
WHERE (SELECT user_version FROM pragma_user_version) = 1 AND (
    outcome LIKE '%"stop_reason": "interrupted"%'
    OR outcome LIKE '%"optimum": "best known"%'
    OR settings LIKE '{{"kind": "sizing"%'
);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Store:
    """The file of a study, or without a path a store in memory.

    There is no write-ahead log, so the file alone holds every committed row.
    """

    def __init__(self, path: PathLike | None) -> None:
        if path is not None:
            check_destination(path)
        self.path = path
        self.package_version = version("pgeda")
        self._lock = threading.RLock()  # Shared with the timer, which commits rows that no later one follows.
        self._timer: threading.Timer | None = None
        self._waiting: list[tuple[str, tuple[object, ...]]] = []
        self._next_commit = 0.0
        try:
            self._database = sqlite3.connect(
                path or ":memory:", timeout=_LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self._database.close()
                raise
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} cannot hold a study: {error}") from None

    def _prepare(self) -> None:
        [(tables, application, found)] = self._database.execute(
            "SELECT (SELECT count(*) FROM sqlite_master), * FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != _APPLICATION:
            raise InputError(f"{self.path} is another program's database; choose another file")
        if tables and found > FORMAT_VERSION:
            raise InputError(f"{self.path} has format {found}, from a later pgeda; choose another file")
        self._database.executescript("PRAGMA journal_mode = DELETE")  # This takes in the log of format 1.
        if not tables or found < FORMAT_VERSION:
            self._database.executescript(_CREATE_OR_UPGRADE)

    def get(self, key: str) -> dict[str, Any] | None:
        """A job's outcome, if it is there."""
        rows = self._select("SELECT outcome FROM jobs WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else None

    def put(self, key: str, seed: int, settings: dict[str, Any], outcome: dict[str, Any]) -> None:
        """Keep a job's outcome. The seed and the settings are for those who read the file."""
        row = (key, seed, json.dumps(settings, default=repr), self.package_version, json.dumps(outcome))
        self._write("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?)", row)

    def snapshots(self) -> list[tuple[str, dict[str, Any]]]:
        """The snapshots of the user's code with their identities, the latest first."""
        rows = self._select("SELECT identity, snapshot FROM snapshots ORDER BY rowid DESC")
        return [(identity, json.loads(snapshot)) for identity, snapshot in rows]

    def add_snapshot(self, identity: str, snapshot: dict[str, Any]) -> None:
        self._write("INSERT INTO snapshots VALUES (?, ?)", (identity, json.dumps(snapshot)))

    def close(self) -> None:
        with self._lock:
            try:
                self._commit()
            finally:
                self._waiting.clear()
                self._database.close()

    def _select(self, query: str, *parameters: str) -> list[tuple[str, ...]]:
        with self._lock:
            try:
                return self._database.execute(query, parameters).fetchall()
            except sqlite3.DatabaseError as error:
                raise self._failure(error) from None

    def _write(self, statement: str, row: tuple[object, ...]) -> None:
        with self._lock:
            self._waiting.append((statement, row))
            pause = self._next_commit - time.monotonic()
            if pause <= 0 or self.path is None:
                self._commit()
            elif self._timer is None:
                self._timer = threading.Timer(pause, self._commit_late)
                self._timer.start()

    def _commit_late(self) -> None:
        # After a failure the rows still wait, and the next write reports it in the caller's thread.
        with self._lock, suppress(OSError):
            self._commit()

    def _commit(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if not self._waiting:
            return
        started = time.monotonic()
        try:
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                for statement, row in self._waiting:
                    self._database.execute(statement, row)
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from None
        self._waiting.clear()
        ended = time.monotonic()
        self._next_commit = ended + min(_PAUSE_IN_COMMITS * (ended - started), _LONGEST_PAUSE_SECONDS)

    def _failure(self, error: sqlite3.DatabaseError) -> OSError:
        is_full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
        return OSError(errno.ENOSPC if is_full else errno.EIO, str(error), os.fspath(self.path or "the store"))
