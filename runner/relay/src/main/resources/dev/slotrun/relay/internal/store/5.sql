-- An attempt's "node" is its step: node, or node[3] for a loop's item, which has "loop" and "item" too.
-- "counted" now marks every attempt since the run was last resumed, but for those that a stop or a crash cut off.
ALTER TABLE attempts ADD COLUMN loop TEXT;
ALTER TABLE attempts ADD COLUMN item INTEGER;
-- An attempt with "items" or "asks_until" and no outcome is open: it outlasts the process that began it.
-- "item_tokens" is [input, cached input, output, calls] of the items that ran under it.
ALTER TABLE attempts ADD COLUMN items INTEGER;
ALTER TABLE attempts ADD COLUMN items_finished INTEGER;
ALTER TABLE attempts ADD COLUMN item_tokens TEXT;
ALTER TABLE attempts ADD COLUMN asks_until INTEGER;
CREATE INDEX attempts_by_item ON attempts (run, loop, item);

-- A run is WAITING while nothing drives it until an answer comes, or "wake_at".
ALTER TABLE runs ADD COLUMN wake_at INTEGER;
CREATE INDEX runs_going ON runs (docs, user_id) WHERE docs IS NOT NULL AND status = 'RUNNING';
CREATE INDEX runs_to_wake ON runs (docs, wake_at) WHERE wake_at IS NOT NULL;

CREATE INDEX runs_by_status ON runs (docs, relay_id, status, number) WHERE docs IS NOT NULL;
CREATE INDEX runs_by_user_and_status ON runs (docs, user_id, status, relay_id, number) WHERE docs IS NOT NULL;
CREATE INDEX runs_by_any_key ON runs (docs, relay_id, call_key) WHERE docs IS NOT NULL;

-- The callback of a run's latest end is pending while "callback_due" is set. After that, an error means given up.
ALTER TABLE runs ADD COLUMN callback_url TEXT;
ALTER TABLE runs ADD COLUMN callback_due INTEGER;
ALTER TABLE runs ADD COLUMN callback_tries INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN callback_error TEXT;
CREATE INDEX runs_to_call_back ON runs (docs, callback_due) WHERE callback_due IS NOT NULL;

CREATE TABLE ticks (
    docs     TEXT NOT NULL,
    relay_id TEXT NOT NULL,
    schedule TEXT NOT NULL,
    rule     TEXT NOT NULL,
    at       INTEGER NOT NULL,
    PRIMARY KEY (docs, relay_id, schedule)
) STRICT;

-- What each lasting folder took when a node last had it. A row is made with 0, and set to 0 before it goes.
CREATE TABLE states (
    docs     TEXT NOT NULL,
    user_id  TEXT NOT NULL,
    relay_id TEXT NOT NULL,
    bytes    INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (docs, user_id, relay_id)
) STRICT;

CREATE TRIGGER restate AFTER UPDATE OF bytes ON states BEGIN
    UPDATE usage SET bytes = bytes + new.bytes - old.bytes WHERE docs = new.docs AND user_id = new.user_id;
END;
