-- Times are milliseconds since 1970, UTC. Values and logs are files in the run's folder, not rows.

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
    finished_at INTEGER
) STRICT;

CREATE INDEX runs_by_workspace ON runs (workspace, number);

-- A node is finished when it has a route. "failures" counts toward max_attempts.
CREATE TABLE nodes (
    run      INTEGER NOT NULL REFERENCES runs (number) ON DELETE CASCADE,
    id       TEXT NOT NULL,
    route    TEXT,
    attempts INTEGER NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, id)
) STRICT, WITHOUT ROWID;

-- "outcome" is DONE, the kind of failure, or null while it runs. "prompt" is {"system", "messages"}, masked.
CREATE TABLE attempts (
    run         INTEGER NOT NULL REFERENCES runs (number) ON DELETE CASCADE,
    node        TEXT NOT NULL,
    number      INTEGER NOT NULL,
    started_at  INTEGER NOT NULL,
    finished_at INTEGER,
    outcome     TEXT,
    error       TEXT,
    prompt      TEXT,
    UNIQUE (run, node, number)
) STRICT;
