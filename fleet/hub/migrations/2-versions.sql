-- What cabinets have announced that they support. All the cabinets of one version share a row.
CREATE TABLE capabilities (digest TEXT PRIMARY KEY, announced TEXT NOT NULL);

-- The digest of its row in `capabilities`. It is empty for release 0.1.0, which announces nothing.
ALTER TABLE cabinets ADD COLUMN capabilities TEXT NOT NULL DEFAULT '';
-- The keys that the office sets for it, but that its version does not have.
ALTER TABLE cabinets ADD COLUMN held_back TEXT NOT NULL DEFAULT '[]';
-- From its report of its settings: no game can be won with them.
ALTER TABLE cabinets ADD COLUMN unwinnable BIGINT NOT NULL DEFAULT 0;

-- The cabinet's capabilities have changed since `config` was worked out.
ALTER TABLE desired ADD COLUMN outdated BIGINT NOT NULL DEFAULT 0;
CREATE INDEX desired_outdated ON desired (cabinet) WHERE outdated = 1;

-- The change that this one reverts. Format 1 said that only in the note.
ALTER TABLE changes ADD COLUMN reverts BIGINT;

-- The ids that renamed cabinets had before.
CREATE TABLE former_ids (id TEXT PRIMARY KEY, cabinet BIGINT NOT NULL REFERENCES cabinets) WITHOUT ROWID;

CREATE INDEX strands_by_epoch ON strands (epoch, first_seq);

-- Entries that are stored but not counted, because the hub of the version `software` could not read them.
CREATE TABLE uncounted (
    cabinet BIGINT NOT NULL,
    strand BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    software TEXT NOT NULL,
    PRIMARY KEY (cabinet, strand, seq)
) WITHOUT ROWID;
CREATE INDEX uncounted_by_software ON uncounted (software);

-- Release 0.1.0 recorded only that a cabinet had such entries. So its row stands for all of them in one strand, up to
-- the entry `seq`.
INSERT INTO uncounted (cabinet, strand, seq, software)
SELECT s.cabinet, s.number, s.last_seq, '0.1.0' FROM strands s JOIN findings f ON f.cabinet = s.cabinet
WHERE f.kind = 'bad_message' AND f.subject = 'entry';
