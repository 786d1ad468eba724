"""One SQLite file that lets a long job resume: a log of records, and the latest state.

Values are JSON or NumPy arrays, never pickles.
"""

import io
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lonsdale.errors import LonsdaleError

FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"Lons")


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, key: str) -> Any:
        """None if the key was never set."""
        value = self._raw(key)
        return None if value is None else json.loads(value)

    def arrays(self) -> dict[str, NDArray[Any]]:
        value = self._raw("arrays")
        return {} if value is None else dict(np.load(io.BytesIO(value), allow_pickle=False))

    def records(self) -> Iterator[Any]:
        """In the order in which they were committed."""
        for (record,) in self._connection.execute("SELECT record FROM records ORDER BY id"):
            yield json.loads(record)

    def commit(
        self, state: dict[str, Any], records: Iterable[Any] = (), arrays: dict[str, Any] | None = None
    ) -> None:
        """All of it, or after a crash none of it."""
        values: dict[str, str | bytes] = {key: _to_json(value) for key, value in state.items()}
        if arrays:
            np.savez(buffer := io.BytesIO(), **arrays)
            values["arrays"] = buffer.getvalue()
        with self._connection as connection:
            connection.executemany("REPLACE INTO state VALUES (?, ?)", values.items())
            connection.executemany(
                "INSERT INTO records (record) VALUES (?)", ([_to_json(r)] for r in records)
            )

    def _raw(self, key: str) -> Any:
        row = self._connection.execute("SELECT value FROM state WHERE key = ?", [key]).fetchone()
        return row and row[0]


def _to_json(value: Any) -> str:
    return json.dumps(value, default=lambda array: array.tolist(), separators=(",", ":"))


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    """Create or open the file, and keep every other process out of it until the block ends."""
    connection = None
    try:
        connection = sqlite3.connect(path, timeout=0.2)
        # With an exclusive lock the log needs no shared memory, so network drives work too.
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        _prepare(connection, path)
        yield Store(connection)
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith("SQLITE_BUSY"):
            raise LonsdaleError(f"{path.parent} is in use by another process") from None
        if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            raise LonsdaleError(f"{path} is damaged, or is not a Lonsdale store") from None
        raise LonsdaleError(
            f"cannot write {path}: {error}. Once there is room and permission, the same command resumes"
        ) from None
    finally:
        if connection is not None:
            connection.close()


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    application, version, n_tables = (
        connection.execute(query).fetchone()[0]
        for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master")
    )
    if n_tables and application != _APPLICATION:
        raise LonsdaleError(f"{path} is not a Lonsdale store")
    if version > FORMAT_VERSION:
        raise LonsdaleError(f"{path} has format {version}, from a newer Lonsdale than this one")
    connection.executescript(f"""
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL;
        BEGIN EXCLUSIVE;
        PRAGMA application_id = {_APPLICATION};
        PRAGMA user_version = {FORMAT_VERSION};
        CREATE TABLE IF NOT EXISTS state (key TEXT PRIMARY KEY, value);
        CREATE TABLE IF NOT EXISTS records (id INTEGER PRIMARY KEY, record TEXT);
        COMMIT;
    """)
