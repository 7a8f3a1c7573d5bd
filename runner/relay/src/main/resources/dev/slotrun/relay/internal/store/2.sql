-- "folder" holds a run's files. It is null for a run of format 1 until its folder has been closed to other accounts.
-- "input_bytes" is what a run is charged until it has been measured. A "trimmed" run has nothing more to lose.
ALTER TABLE runs ADD COLUMN folder TEXT;
ALTER TABLE runs ADD COLUMN input_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN trimmed INTEGER NOT NULL DEFAULT 0;

-- Runs that ended under format 1 were kept by other rules. They stay whole until their age, and are charged to nobody.
UPDATE runs SET bytes = 0, trimmed = 1 WHERE finished_at IS NOT NULL;

CREATE INDEX runs_unmended ON runs (docs) WHERE folder IS NULL;
CREATE INDEX runs_untrimmed_by_end ON runs (docs, user_id, finished_at) WHERE bytes IS NOT NULL AND trimmed = 0;
CREATE INDEX runs_untrimmed_by_size ON runs (docs, user_id, bytes) WHERE bytes IS NOT NULL AND trimmed = 0;

-- What each user's served runs take on disk. Only the triggers write it.
CREATE TABLE usage (
    docs    TEXT NOT NULL,
    user_id TEXT NOT NULL,
    bytes   INTEGER NOT NULL,
    PRIMARY KEY (docs, user_id)
) STRICT;

INSERT INTO usage SELECT DISTINCT docs, user_id, 0 FROM runs WHERE docs IS NOT NULL;

CREATE TRIGGER charge AFTER INSERT ON runs WHEN new.docs IS NOT NULL BEGIN
    INSERT INTO usage VALUES (new.docs, new.user_id, new.input_bytes)
    ON CONFLICT (docs, user_id) DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER recharge AFTER UPDATE OF bytes ON runs BEGIN
    UPDATE usage SET bytes = bytes + coalesce(new.bytes, new.input_bytes) - coalesce(old.bytes, old.input_bytes)
    WHERE docs = new.docs AND user_id = new.user_id;
END;

CREATE TRIGGER refund AFTER DELETE ON runs BEGIN
    UPDATE usage SET bytes = bytes - coalesce(old.bytes, old.input_bytes) WHERE docs = old.docs AND user_id = old.user_id;
END;

-- Filled and emptied again, which leaves the store's files with room that nothing else on the disk can take.
CREATE TABLE reserve (zeros BLOB) STRICT;
