-- An archived site or a retired cabinet is in no list of the present fleet, but keeps its history.
-- `archived` is 0, or the first day of the month after the site was archived.
ALTER TABLE sites ADD COLUMN archived BIGINT NOT NULL DEFAULT 0;
ALTER TABLE cabinets ADD COLUMN retired BIGINT NOT NULL DEFAULT 0;

-- The minutes after midnight at which the site's business day ends.
ALTER TABLE sites ADD COLUMN day_ends BIGINT NOT NULL DEFAULT 0;

-- A typed id is matched in any letter case.
CREATE INDEX cabinets_by_lower_id ON cabinets (LOWER(id));

-- From now on, `plays` and `prizes` count what the ledger has had under the rollout's settings. Format 1 kept the
-- cabinet's totals there.
UPDATE rollout_cabinets SET plays = 0, prizes = 0;
-- The first fault or alert of the ledger that the rollout is blamed for.
ALTER TABLE rollout_cabinets ADD COLUMN raised TEXT;
-- The cabinet was offline when its wave began, so the hub did not know its faults then.
ALTER TABLE rollout_cabinets ADD COLUMN was_offline BIGINT NOT NULL DEFAULT 0;

-- `level` is a count of the prizes inside, and not a sum.
ALTER TABLE refills ADD COLUMN is_counted BIGINT NOT NULL DEFAULT 0;
UPDATE refills SET is_counted = 1 WHERE level <> COALESCE(expected, added);

-- What a collection or a refill said before each correction.
CREATE TABLE corrections (
    number NUMBERED,
    kind TEXT NOT NULL,
    record BIGINT NOT NULL,
    time_ms BIGINT NOT NULL,
    author TEXT NOT NULL,
    note TEXT NOT NULL,
    old TEXT NOT NULL
);
CREATE INDEX corrections_by_record ON corrections (kind, record);

-- A line of the audit log about a cabinet belongs to the site where the cabinet stood at `scope_ms`. A line without
-- these two values is for the whole fleet's managers.
ALTER TABLE audit ADD COLUMN cabinet BIGINT;
ALTER TABLE audit ADD COLUMN scope_ms BIGINT;
UPDATE audit SET scope_ms = time_ms,
    cabinet = (SELECT c.number FROM cabinets c WHERE c.id = audit.subject AND c.added_ms <= audit.time_ms)
WHERE detail LIKE '%"cabinet":%' OR detail LIKE '%"target":%';
-- A count that was entered after a move may be of another site's cash.
UPDATE audit SET scope_ms = NULL WHERE action IN ('record_collection', 'removed_collection')
    AND (SELECT COUNT(DISTINCT y.site) FROM stays y WHERE y.cabinet = audit.cabinet AND y.from_ms <= audit.time_ms) > 1;

-- `sign_in_attempts.bucket` is now a digest of 64 bits, and rows are deleted once they have run out.

-- The addresses, as digests, from which each user has signed in with their password.
CREATE TABLE sign_in_addresses (
    name TEXT NOT NULL,
    address BIGINT NOT NULL,
    time_ms BIGINT NOT NULL,
    PRIMARY KEY (name, address)
) WITHOUT ROWID;
