"""The store's tables, as the steps that lead from an empty file to the current format.

A released step is never changed. A new format is one more step.
"""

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

STEPS = (FORMAT_1, FORMAT_2)
"""`STEPS[n]` takes a store from format n to format n + 1. An empty file has format 0."""

FORMAT = len(STEPS)
