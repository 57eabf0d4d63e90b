-- For a collector's round.
ALTER TABLE sites ADD COLUMN address TEXT NOT NULL DEFAULT '';
ALTER TABLE sites ADD COLUMN contact TEXT NOT NULL DEFAULT '';
ALTER TABLE upkeep ADD COLUMN prize_capacity BIGINT NOT NULL DEFAULT 0; -- 0 if it is not known
ALTER TABLE collections ADD COLUMN bag TEXT NOT NULL DEFAULT '';
ALTER TABLE collections ADD COLUMN collected_by TEXT; -- who emptied the box, if that person entered it

-- The visits that have been saved, so that one which is sent twice acts once.
CREATE TABLE visits (
    number NUMBERED,
    site BIGINT NOT NULL,
    author TEXT NOT NULL,
    id TEXT NOT NULL,
    digests TEXT NOT NULL, -- of what was entered for each cabinet, in JSON
    time_ms BIGINT NOT NULL,
    UNIQUE (author, id)
);
CREATE INDEX visits_by_site ON visits (site, time_ms);

-- The catalogue. A cabinet has a prize of it if `upkeep.prize` is that prize's name.
CREATE TABLE prizes (
    name TEXT NOT NULL,
    currency TEXT NOT NULL,
    cost BIGINT NOT NULL,
    PRIMARY KEY (name, currency)
);

CREATE TABLE owners (
    number NUMBERED,
    name TEXT NOT NULL UNIQUE,
    contact TEXT NOT NULL
);
ALTER TABLE cabinets ADD COLUMN owner BIGINT; -- the present one
ALTER TABLE users ADD COLUMN owner BIGINT; -- for the role `owner`
ALTER TABLE tokens ADD COLUMN owner BIGINT;

-- Who has had each cabinet. A cabinet that has ever had an owner has a first row from 0.
CREATE TABLE ownerships (
    cabinet BIGINT NOT NULL,
    from_ms BIGINT NOT NULL,
    owner BIGINT NOT NULL, -- 0 for none
    rent BIGINT NOT NULL, -- for a whole month
    currency TEXT,
    PRIMARY KEY (cabinet, from_ms)
) WITHOUT ROWID;
CREATE INDEX ownerships_by_owner ON ownerships (owner);

-- The part of `cabinet_days` that was earned for each owner. It can always be made again from the slots.
CREATE TABLE owner_days (
    cabinet BIGINT NOT NULL,
    day BIGINT NOT NULL,
    site BIGINT NOT NULL,
    currency TEXT NOT NULL,
    owner BIGINT NOT NULL,
    takings BIGINT NOT NULL,
    cash BIGINT NOT NULL,
    test BIGINT NOT NULL,
    plays BIGINT NOT NULL,
    free_plays BIGINT NOT NULL,
    strong_plays BIGINT NOT NULL,
    voided_plays BIGINT NOT NULL,
    prizes BIGINT NOT NULL,
    bonus_credits BIGINT NOT NULL,
    remote_credits BIGINT NOT NULL,
    rejected_pulses BIGINT NOT NULL,
    prize_cost BIGINT NOT NULL,
    costed_takings BIGINT NOT NULL,
    target_plays BIGINT NOT NULL,
    target_microprizes BIGINT NOT NULL,
    unsure_takings BIGINT NOT NULL,
    unsure_entries BIGINT NOT NULL,
    derived_plays BIGINT NOT NULL,
    hand_takings BIGINT NOT NULL,
    hand_prizes BIGINT NOT NULL,
    entries BIGINT NOT NULL,
    PRIMARY KEY (cabinet, day, site, currency, owner)
) WITHOUT ROWID;

ALTER TABLE commissions ADD COLUMN tax_basis_points BIGINT NOT NULL DEFAULT 0;
ALTER TABLE commissions ADD COLUMN card_fee_basis_points BIGINT NOT NULL DEFAULT 0;
ALTER TABLE commissions ADD COLUMN minimum BIGINT NOT NULL DEFAULT 0;
ALTER TABLE commissions ADD COLUMN part_month BIGINT NOT NULL DEFAULT 0;

-- Refunds to players, and false takings. A row is never deleted.
CREATE TABLE adjustments (
    number NUMBERED,
    cabinet BIGINT NOT NULL REFERENCES cabinets,
    kind TEXT NOT NULL,
    time_ms BIGINT NOT NULL, -- when the money was taken
    amount BIGINT NOT NULL,
    currency TEXT NOT NULL,
    cashless BIGINT NOT NULL,
    reason TEXT NOT NULL,
    author TEXT NOT NULL,
    entered_ms BIGINT NOT NULL,
    withdrawn_by TEXT
);
CREATE INDEX adjustments_by_cabinet ON adjustments (cabinet, time_ms);
CREATE INDEX adjustments_by_time ON adjustments (time_ms);

-- A month is the number of its first day.
CREATE TABLE closed_months (month BIGINT PRIMARY KEY, closed_ms BIGINT NOT NULL, author TEXT NOT NULL);

-- The statements of closed months. `kind` is `site` or `owner`, and `party` is the number of that site or owner.
CREATE TABLE statements (
    month BIGINT NOT NULL,
    kind TEXT NOT NULL,
    party BIGINT NOT NULL,
    currency TEXT NOT NULL,
    statement TEXT NOT NULL, -- in JSON; it never changes
    paid TEXT NOT NULL DEFAULT 'null', -- in JSON
    PRIMARY KEY (month, kind, party, currency)
);

-- The figures of a closed month as far as statements have had them: its own, and later ones as adjustments.
CREATE TABLE statement_bases (
    month BIGINT NOT NULL,
    kind TEXT NOT NULL,
    party BIGINT NOT NULL,
    currency TEXT NOT NULL,
    basis TEXT NOT NULL, -- in JSON
    PRIMARY KEY (month, kind, party, currency)
);

-- Past months whose figures may differ from `statement_bases`. The key has the cabinet, or 0, so that hubs which
-- ingest side by side never write the same row.
CREATE TABLE changed_months (month BIGINT NOT NULL, cabinet BIGINT NOT NULL, PRIMARY KEY (month, cabinet)) WITHOUT ROWID;
