-- When the cabinet's sticker was last replaced. Its code is worked out from this, and is not stored.
ALTER TABLE cabinets ADD COLUMN sticker_ms BIGINT NOT NULL DEFAULT 0;

-- The state of a payment that has no command. It is 'refused' unless the hub itself has charged the player.
ALTER TABLE payments ADD COLUMN unsent_state TEXT NOT NULL DEFAULT 'refused';
ALTER TABLE payments ADD COLUMN provider_refund TEXT NOT NULL DEFAULT 'not_asked';
ALTER TABLE payments ADD COLUMN booked BIGINT; -- the amount of its entry in the ledger

-- Each time that a player has been sent to the payment provider.
CREATE TABLE checkouts (
    number NUMBERED,
    reference TEXT NOT NULL UNIQUE, -- a secret of the player's
    cabinet BIGINT NOT NULL,
    epoch TEXT NOT NULL,
    games BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    currency TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    state TEXT NOT NULL,
    session TEXT NOT NULL DEFAULT '', -- the provider's id for it
    url TEXT NOT NULL DEFAULT '',
    seen_open_ms BIGINT NOT NULL, -- when the player was last known to be on the provider's page
    payment TEXT UNIQUE,
    refund_asked_by TEXT,
    failures BIGINT NOT NULL DEFAULT 0,
    due_ms BIGINT, -- NULL when nothing is left to do
    checked_ms BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX checkouts_due ON checkouts (due_ms) WHERE due_ms IS NOT NULL;
CREATE INDEX checkouts_by_cabinet ON checkouts (cabinet, created_ms);
CREATE INDEX checkouts_by_time ON checkouts (created_ms);
