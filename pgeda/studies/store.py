"""Finished jobs in SQLite. A job's key is a hash of all that its outcome depends on."""

import json
import sqlite3
from importlib.metadata import version
from typing import Any

from pgeda.models.errors import InputError
from pgeda.problems.text import PathLike, check_destination

_APPLICATION, FORMAT_VERSION = 0x70676564, 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS jobs (key TEXT PRIMARY KEY, seed INTEGER, settings TEXT, package_version TEXT, outcome TEXT);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Store:
    def __init__(self, path: PathLike | None) -> None:
        if path is not None:
            check_destination(path)
        self.package_version = version("pgeda")
        try:
            self._database = database = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None)
            if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                database.executescript(_SCHEMA)
            application, found = (
                database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
            )
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} cannot hold a study: {error}") from None
        if (application, found) != (_APPLICATION, FORMAT_VERSION):
            database.close()
            cause = (
                f"has format {found}, from a later pgeda"
                if application == _APPLICATION
                else "is another program's database"
            )
            raise InputError(f"{path} {cause}; choose another file")
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")

    def get(self, key: str) -> dict[str, Any] | None:
        row = self._database.execute("SELECT outcome FROM jobs WHERE key = ?", (key,)).fetchone()
        return row and json.loads(row[0])

    def put(self, key: str, seed: int, settings: dict[str, Any], outcome: dict[str, Any]) -> None:
        row = key, seed, json.dumps(settings, default=repr), self.package_version, json.dumps(outcome)
        self._database.execute("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?)", row)

    def close(self) -> None:
        self._database.close()
