"""The SQLite file under QHW_HOME: its tables, its format version, and what is done when it cannot be trusted."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from qhw.errors import BackendError, InputError, QhwError
from qhw.paths import home

FORMAT = 1
_APPLICATION = int.from_bytes(b"qhw!")
_BUSY_SECONDS = 60

_TABLES = (
    """runs (
        id TEXT PRIMARY KEY, created TEXT NOT NULL, origin TEXT NOT NULL, backend TEXT NOT NULL, label TEXT,
        games INTEGER NOT NULL, jobs INTEGER NOT NULL, cancelled INTEGER NOT NULL DEFAULT 0, plan BLOB NOT NULL)""",
    """attempts (
        tag TEXT PRIMARY KEY, run TEXT NOT NULL REFERENCES runs, job INTEGER NOT NULL, time REAL NOT NULL,
        batch TEXT, state TEXT NOT NULL, missing_since REAL, error TEXT)""",
    """remote_jobs (
        id TEXT PRIMARY KEY, tag TEXT NOT NULL REFERENCES attempts, status TEXT NOT NULL, reason TEXT NOT NULL,
        duplicate INTEGER NOT NULL, seconds REAL, created TEXT, started TEXT, finished TEXT)""",
    """collected (
        run TEXT NOT NULL REFERENCES runs, job INTEGER NOT NULL, time REAL NOT NULL, calibration BLOB,
        PRIMARY KEY (run, job))""",
    """shots (
        run TEXT NOT NULL REFERENCES runs, game INTEGER NOT NULL, part INTEGER NOT NULL, repeat INTEGER NOT NULL,
        chunk INTEGER NOT NULL, count INTEGER NOT NULL, bits BLOB NOT NULL,
        PRIMARY KEY (run, game, part, repeat, chunk))""",
    "live_games (id TEXT PRIMARY KEY, state TEXT NOT NULL)",
)


class StoreFailed(BackendError):
    """The store is at fault, so trying IBM again will not help."""


class Database:
    def __init__(self) -> None:
        self.path = home() / "runs.sqlite"
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            self._create_or_check()
        except QhwError:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def query(self, sql: str, *values: object) -> list[tuple]:  # type: ignore[type-arg]
        """All the rows at once: a cursor left open would keep other processes from writing."""
        with self._explained():
            return self._connection.execute(sql, values).fetchall()

    def changes(self, sql: str, *values: object) -> int:
        """Run a statement, and count the rows that it wrote."""
        with self._explained():
            return self._connection.execute(sql, values).rowcount

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self.query("BEGIN IMMEDIATE")
        try:
            yield
            self.query("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.query("ROLLBACK")

    def damaged(self, sign: object) -> InputError:
        return InputError(
            f"{self.path} is damaged or is not a qhw store ({str(sign).splitlines()[-1][:80]}), and was left as it is; "
            "restore a copy, or set QHW_HOME to another folder"
        )

    def _create_or_check(self) -> None:
        if not self.query("SELECT 1 FROM sqlite_schema") and not self._pragma("user_version"):
            with self.transaction():
                for table in _TABLES:
                    self.query(f"CREATE TABLE IF NOT EXISTS {table}")
                self.query("CREATE INDEX IF NOT EXISTS attempts_by_run ON attempts (run)")
                self.query(f"PRAGMA application_id = {_APPLICATION}")
                self.query(f"PRAGMA user_version = {FORMAT}")
        if self._pragma("application_id") != _APPLICATION:
            raise self.damaged("another program's database")
        if (found := self._pragma("user_version")) != FORMAT:
            raise InputError(
                f"{self.path} has format {found}, from a later version of qhw, and was left as it is; "
                f"this version reads format {FORMAT}, so upgrade qhw"
            )
        self._probe_tables()

    def _probe_tables(self) -> None:
        """Read the end of each table, where new records go, so that damage there is found before a job is paid for.

        A full check would read every stored shot. SQLite and the blobs' checksums report other damage when it is met.
        """
        self.query("PRAGMA cell_size_check = ON")
        for table in _TABLES:
            self.query(f"SELECT max(rowid) FROM {table.split()[0]}")

    def _pragma(self, name: str) -> object:
        return self.query(f"PRAGMA {name}")[0][0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            if str(error).startswith(("no such", "unsupported file format", "Could not decode")):
                raise self.damaged(error) from None
            cause = getattr(error, "strerror", None) or error
            raise StoreFailed(
                f"the store {self.path} cannot be used: {cause}; check that the disk is not full and can be written"
            ) from None
        except (sqlite3.IntegrityError, sqlite3.DataError) as error:
            # The file is sound. To call it damaged would have the user put an older copy over their results.
            raise StoreFailed(f"the store {self.path} refused a record ({error}); what it holds is intact") from None
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise self.damaged(error) from None
