-- Times are milliseconds since 1970, UTC. Values and logs are files in the run's folder. A small input or result is
-- also kept in its row, so that one commit makes it durable and its file needs no sync of its own.

-- "docs" and the four columns after it are set for runs of `serve`, and null for runs of the command line.
-- "bytes" is what a finished run takes on disk, once retention has measured it.
CREATE TABLE runs (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    relay_id    TEXT NOT NULL,
    workspace   TEXT NOT NULL,
    user_id     TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    status      TEXT NOT NULL,
    error       TEXT,
    started_at  INTEGER NOT NULL,
    finished_at INTEGER,
    stopping    INTEGER NOT NULL DEFAULT 0,
    bytes       INTEGER,
    docs        TEXT,
    version     TEXT,
    function    TEXT,
    call_key    TEXT,
    digest      TEXT,
    input       BLOB
) STRICT;

CREATE INDEX runs_by_workspace ON runs (workspace, number) WHERE docs IS NULL;
CREATE UNIQUE INDEX runs_by_key ON runs (docs, relay_id, user_id, call_key) WHERE docs IS NOT NULL;
CREATE INDEX runs_by_relay ON runs (docs, relay_id, number) WHERE docs IS NOT NULL;
CREATE INDEX runs_by_user ON runs (docs, relay_id, user_id, number) WHERE docs IS NOT NULL;
CREATE INDEX runs_by_end ON runs (docs, finished_at, bytes) WHERE docs IS NOT NULL;
CREATE INDEX runs_unmeasured ON runs (docs) WHERE docs IS NOT NULL AND finished_at IS NOT NULL AND bytes IS NULL;

-- "outcome" is DONE, the kind of failure, or null while it runs. A node is finished once an attempt has a route.
-- "counted" is whether a failure counts toward max_attempts. "prompt" is {"system", "messages"}, masked.
CREATE TABLE attempts (
    run         INTEGER NOT NULL REFERENCES runs (number) ON DELETE CASCADE,
    node        TEXT NOT NULL,
    number      INTEGER NOT NULL,
    started_at  INTEGER NOT NULL,
    finished_at INTEGER,
    outcome     TEXT,
    route       TEXT,
    counted     INTEGER NOT NULL DEFAULT 0,
    error       TEXT,
    result      BLOB,
    prompt      TEXT,
    UNIQUE (run, node, number)
) STRICT;

-- The folders of runs that retention has dropped and not yet removed.
CREATE TABLE leftovers (
    folder TEXT PRIMARY KEY,
    docs   TEXT NOT NULL
) STRICT;
