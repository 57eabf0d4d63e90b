-- From a cabinet's status: the program that it runs, in JSON, and the digest of its staff PINs.
ALTER TABLE cabinets ADD COLUMN program TEXT NOT NULL DEFAULT 'null';
ALTER TABLE cabinets ADD COLUMN staff TEXT;
-- The digest of the staff PINs that were last sent to it, and when.
ALTER TABLE cabinets ADD COLUMN staff_sent TEXT;
ALTER TABLE cabinets ADD COLUMN staff_sent_ms BIGINT NOT NULL DEFAULT 0;
-- From its telemetry. Each is null where its system does not offer it.
ALTER TABLE cabinets ADD COLUMN temperature_c BIGINT;
ALTER TABLE cabinets ADD COLUMN under_voltage BIGINT;
ALTER TABLE cabinets ADD COLUMN disk_free_mib BIGINT;
ALTER TABLE cabinets ADD COLUMN signal_percent BIGINT;

CREATE TABLE releases (
    label TEXT NOT NULL,
    architecture TEXT NOT NULL,
    hash TEXT NOT NULL, -- of the program
    signed TEXT NOT NULL, -- the signed description, in JSON
    file_hash TEXT NOT NULL, -- of the compressed program
    file_bytes BIGINT NOT NULL,
    author TEXT NOT NULL,
    added_ms BIGINT NOT NULL,
    PRIMARY KEY (label, architecture)
);

-- A file that makes the program `target` from the program `base`. It has no `file_hash` until it is made, or if it
-- would be no smaller than the compressed program.
CREATE TABLE release_deltas (
    base TEXT NOT NULL,
    target TEXT NOT NULL,
    wanted_ms BIGINT NOT NULL,
    tries BIGINT NOT NULL DEFAULT 0,
    is_finished BIGINT NOT NULL DEFAULT 0,
    file_hash TEXT,
    file_bytes BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (base, target)
);

-- The compressed programs and the deltas.
CREATE TABLE release_chunks (
    hash TEXT NOT NULL,
    start BIGINT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (hash, start)
);

-- The label of the release that a rollout installs. It is null for a rollout of settings.
ALTER TABLE rollouts ADD COLUMN release TEXT;
-- The label that a rollback installs. It is null if the cabinet is known not to have switched.
ALTER TABLE rollout_cabinets ADD COLUMN release_before TEXT;
-- Why a rollback has not put the cabinet on that release, in JSON.
ALTER TABLE rollout_cabinets ADD COLUMN rollback_cause TEXT NOT NULL DEFAULT 'null';

-- The release that a cabinet is to install, until its ledger says how that ended.
CREATE TABLE release_orders (
    cabinet BIGINT PRIMARY KEY,
    rollout BIGINT NOT NULL,
    label TEXT NOT NULL,
    author TEXT NOT NULL,
    is_rollback BIGINT NOT NULL,
    command TEXT, -- the id of its `install` command, once it has one
    refusals BIGINT NOT NULL DEFAULT 0
);

-- The last log that was fetched from each cabinet.
CREATE TABLE logs (cabinet BIGINT PRIMARY KEY, text TEXT NOT NULL, time_ms BIGINT NOT NULL);

CREATE TABLE staff (
    name TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    sites TEXT NOT NULL, -- a list of site numbers, or JSON's null for the whole fleet
    author TEXT NOT NULL,
    added_ms BIGINT NOT NULL
);

CREATE TABLE claim_tokens (
    number NUMBERED,
    digest TEXT NOT NULL UNIQUE,
    note TEXT NOT NULL,
    cards BIGINT NOT NULL,
    author TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    expires_ms BIGINT NOT NULL,
    revoked BIGINT NOT NULL DEFAULT 0
);

-- A new Pi that has asked to join. It waits for as long as `cabinet` is null and it is not `rejected`.
CREATE TABLE claims (
    number NUMBERED,
    token BIGINT NOT NULL REFERENCES claim_tokens,
    public_key TEXT NOT NULL UNIQUE,
    code TEXT NOT NULL,
    model TEXT NOT NULL,
    first_ms BIGINT NOT NULL,
    heard_ms BIGINT NOT NULL,
    rejected BIGINT NOT NULL DEFAULT 0,
    cabinet BIGINT,
    replaced_epoch TEXT, -- the epoch of the card that it replaces, until the new card has been given its books
    credentials TEXT -- its certificate and its broker in JSON, once it has fetched them
);
CREATE INDEX claims_by_code ON claims (code);
CREATE INDEX claims_by_token ON claims (token);
CREATE INDEX claims_replacing ON claims (cabinet) WHERE replaced_epoch IS NOT NULL;
