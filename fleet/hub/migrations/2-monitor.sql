-- `controller`, `monitor`, or `hand_read` for a cabinet that has meter readings and has never connected.
ALTER TABLE cabinets ADD COLUMN mode TEXT NOT NULL DEFAULT 'controller';

ALTER TABLE slots ADD COLUMN derived_plays BIGINT NOT NULL DEFAULT 0;
ALTER TABLE slots ADD COLUMN hand_takings BIGINT NOT NULL DEFAULT 0;
ALTER TABLE slots ADD COLUMN hand_prizes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE cabinet_days ADD COLUMN derived_plays BIGINT NOT NULL DEFAULT 0;
ALTER TABLE cabinet_days ADD COLUMN hand_takings BIGINT NOT NULL DEFAULT 0;
ALTER TABLE cabinet_days ADD COLUMN hand_prizes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE site_days ADD COLUMN derived_plays BIGINT NOT NULL DEFAULT 0;
ALTER TABLE site_days ADD COLUMN hand_takings BIGINT NOT NULL DEFAULT 0;
ALTER TABLE site_days ADD COLUMN hand_prizes BIGINT NOT NULL DEFAULT 0;

-- The periods in which a monitored cabinet's Pi was not running.
CREATE TABLE unobserved (
    number NUMBERED,
    cabinet BIGINT NOT NULL REFERENCES cabinets,
    from_ms BIGINT NOT NULL,
    to_ms BIGINT NOT NULL,
    is_sure BIGINT NOT NULL, -- `to_ms` is from a synced clock
    guessed_uptime_ms BIGINT -- while `to_ms` is a guess that its boot may yet correct
);
CREATE INDEX unobserved_by_cabinet ON unobserved (cabinet, to_ms);

-- The mechanical meters of cabinets with no Pi. A row is never deleted.
CREATE TABLE readings (
    number NUMBERED,
    cabinet BIGINT NOT NULL REFERENCES cabinets,
    time_ms BIGINT NOT NULL,
    currency TEXT NOT NULL,
    cash BIGINT NOT NULL,
    prizes BIGINT,
    replaced TEXT NOT NULL, -- as JSON: the meters that are new, or null
    rolled_over BIGINT NOT NULL,
    rolls_over_at BIGINT, -- where the cash meter returns to zero, if its digits do not tell
    author TEXT NOT NULL,
    entered_ms BIGINT NOT NULL,
    note TEXT NOT NULL,
    withdrawn_by TEXT,
    -- What it has added to the slot that begins at `slot_ms`. Both differences are null for a baseline.
    takings BIGINT,
    prizes_won BIGINT,
    slot_ms BIGINT NOT NULL
);
CREATE INDEX readings_by_cabinet ON readings (cabinet, time_ms);
