"""The SQLite file under QHW_HOME: its tables, its formats, and what is done when it cannot be trusted."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qhw._util.paths import home
from qhw.errors import BackendError, InputError, QhwError

FORMAT_1 = (
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY, created TEXT NOT NULL, origin TEXT NOT NULL, backend TEXT NOT NULL, label TEXT,
        games INTEGER NOT NULL, jobs INTEGER NOT NULL, cancelled INTEGER NOT NULL DEFAULT 0, plan BLOB NOT NULL)""",
    """CREATE TABLE attempts (
        tag TEXT PRIMARY KEY, run TEXT NOT NULL REFERENCES runs, job INTEGER NOT NULL, time REAL NOT NULL,
        batch TEXT, state TEXT NOT NULL, missing_since REAL, error TEXT)""",
    """CREATE TABLE remote_jobs (
        id TEXT PRIMARY KEY, tag TEXT NOT NULL REFERENCES attempts, status TEXT NOT NULL, reason TEXT NOT NULL,
        duplicate INTEGER NOT NULL, seconds REAL, created TEXT, started TEXT, finished TEXT)""",
    """CREATE TABLE collected (
        run TEXT NOT NULL REFERENCES runs, job INTEGER NOT NULL, time REAL NOT NULL, calibration BLOB,
        PRIMARY KEY (run, job))""",
    """CREATE TABLE shots (
        run TEXT NOT NULL REFERENCES runs, game INTEGER NOT NULL, part INTEGER NOT NULL, repeat INTEGER NOT NULL,
        chunk INTEGER NOT NULL, count INTEGER NOT NULL, bits BLOB NOT NULL,
        PRIMARY KEY (run, game, part, repeat, chunk))""",
    "CREATE TABLE live_games (id TEXT PRIMARY KEY, state TEXT NOT NULL)",
    "CREATE INDEX attempts_by_run ON attempts (run)",
)

FORMAT_2 = (
    "ALTER TABLE runs ADD COLUMN received INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE attempts ADD COLUMN max_seconds INTEGER",
    "ALTER TABLE remote_jobs ADD COLUMN bill TEXT NOT NULL DEFAULT 'pending'",
    "ALTER TABLE remote_jobs ADD COLUMN execution_seconds REAL",
    "ALTER TABLE remote_jobs ADD COLUMN ran_too_long INTEGER NOT NULL DEFAULT 0",
    "UPDATE remote_jobs SET ran_too_long = 1 WHERE reason LIKE 'Error code 1305;%' OR reason LIKE '%too long%'",
    # No job runs for nothing. Format 1 has a zero where IBM gave only resource units, so ask for those bills again.
    "UPDATE remote_jobs SET seconds = NULL WHERE seconds = 0 AND (status = 'done' OR ran_too_long)",
    "UPDATE remote_jobs SET bill = 'exact' WHERE seconds IS NOT NULL",
    "CREATE INDEX remote_jobs_by_tag ON remote_jobs (tag)",
    "ALTER TABLE runs ADD COLUMN study TEXT",
    "CREATE TABLE studies (id TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, reported INTEGER NOT NULL DEFAULT 0)",
    """CREATE TABLE shared_jobs (
        run TEXT NOT NULL REFERENCES runs, job INTEGER NOT NULL, carrier TEXT NOT NULL REFERENCES runs,
        carrier_job INTEGER NOT NULL, share REAL NOT NULL, PRIMARY KEY (run, job))""",
    "CREATE INDEX shared_jobs_by_carrier ON shared_jobs (carrier)",
    """CREATE TABLE bank (
        run TEXT NOT NULL REFERENCES runs, part INTEGER NOT NULL, pool TEXT NOT NULL, rules TEXT NOT NULL,
        state TEXT NOT NULL, size INTEGER NOT NULL DEFAULT 0, used INTEGER NOT NULL DEFAULT 0,
        remaining INTEGER NOT NULL DEFAULT 0, source TEXT, shots BLOB, PRIMARY KEY (run, part))""",
    "CREATE INDEX bank_by_state ON bank (state)",
    """CREATE TABLE decisions (
        series TEXT NOT NULL, need TEXT NOT NULL, decision TEXT NOT NULL, PRIMARY KEY (series, need))""",
)

FORMAT_3 = (
    """CREATE TABLE schedules (
        run TEXT NOT NULL REFERENCES runs, job INTEGER NOT NULL, lengths TEXT NOT NULL, tables BLOB NOT NULL,
        PRIMARY KEY (run, job))""",
    "CREATE TABLE keys (key TEXT PRIMARY KEY, target TEXT NOT NULL UNIQUE, request TEXT NOT NULL)",
    "ALTER TABLE runs ADD COLUMN released INTEGER",
    "ALTER TABLE runs ADD COLUMN spending_since REAL",
    "ALTER TABLE runs ADD COLUMN is_probe INTEGER NOT NULL DEFAULT 0",
)

STEPS = (FORMAT_1, FORMAT_2, FORMAT_3)
"""`STEPS[n]` takes a store from format n to n + 1, and an empty file has format 0. A released step is never changed."""

FORMAT = len(STEPS)


_APPLICATION = int.from_bytes(b"qhw!")
_BUSY_SECONDS = 60
_OLDEST_SQLITE = (3, 16)  # the first that can select from a pragma
_TABLES_OF_EVERY_FORMAT = ("runs", "attempts", "remote_jobs", "collected", "shots", "live_games")


def database_path() -> Path:
    return home() / "runs.sqlite"


class StoreFailed(BackendError):
    """The store is at fault, so trying the provider again will not help."""

    kind = "store"


class Database:
    """An open store, brought up to the current format. SQLite's errors come out as qhw's, with advice."""

    def __init__(self) -> None:
        self.path = database_path()
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreFailed(f"this Python has SQLite {sqlite3.sqlite_version}, and the store needs 3.16 or later")
        with self._explain_errors():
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
        """Run a statement, and fetch all its rows: a cursor left open would keep other processes from writing."""
        with self._explain_errors():
            return self._connection.execute(sql, values).fetchall()

    def changes(self, sql: str, *values: object) -> int:
        """Run a statement, and count the rows that it wrote."""
        with self._explain_errors():
            return self._connection.execute(sql, values).rowcount

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock, and commit at the end or not at all. A nested transaction joins the outer one."""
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
            "restore a copy, or set QHW_HOME to another folder",
            kind="store",
        )

    def _create_or_check(self) -> None:
        if found := self._format():
            self._probe_tables()
        if found == FORMAT:
            return
        try:
            self._migrate()
        except StoreFailed:
            if not found:
                raise
            self._read_from_a_copy()

    def _format(self) -> int:
        """Refuse a file that is not ours, or is from a later version. An empty file has format 0."""
        # One statement, so that another process cannot create the store between two of its parts.
        ((application, found, tables),) = self.query(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if not (tables or found):
            return 0
        if application != _APPLICATION or found < 1:
            raise self.damaged("another program's database")
        if found > FORMAT:
            raise InputError(
                f"{self.path} has format {found}, from a later version of qhw, and was left as it is; "
                f"this version reads formats up to {FORMAT}, so upgrade qhw",
                kind="store",
            )
        return int(found)

    def _probe_tables(self) -> None:
        """Read the end of each table, where new records go, so that damage there is found before a job is paid for.

        A full check would read every stored shot. SQLite and the blobs' checksums report other damage when it is met.
        """
        self.query("PRAGMA cell_size_check = ON")
        for table in _TABLES_OF_EVERY_FORMAT:
            self.query(f"SELECT max(rowid) FROM {table}")

    def _migrate(self) -> None:
        """One transaction takes all the steps, so a kill leaves the old format whole."""
        with self.transaction():
            found = self._format()  # again, for another process may have migrated it while we waited for the lock
            for step in STEPS[found:]:
                for statement in step:
                    self.query(statement)
            self.query(f"PRAGMA application_id = {_APPLICATION}")
            self.query(f"PRAGMA user_version = {FORMAT}")

    def _read_from_a_copy(self) -> None:
        """An old store on a full or read-only disk can still be read. Writing to it fails, as it would have."""
        with self._explain_errors():
            copy = sqlite3.connect("", isolation_level=None)  # SQLite's name for a temporary file
            self._connection.backup(copy)
        self._connection.close()
        self._connection = copy
        self._migrate()
        self.query("PRAGMA query_only = ON")

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            if str(error).startswith(
                ("no such table", "no such column", "unsupported file format", "Could not decode")
            ):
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
