-- What a form led to, encrypted under a key that only its sender has.
ALTER TABLE submissions ADD COLUMN outcome TEXT NOT NULL DEFAULT '';

-- Each `cause` is the row's English reason as a code and its values, in JSON. Release 0.1.0 stored only the English.
ALTER TABLE alerts ADD COLUMN cause TEXT NOT NULL DEFAULT 'null';
ALTER TABLE cabinets ADD COLUMN rejection_cause TEXT NOT NULL DEFAULT 'null';
ALTER TABLE changes ADD COLUMN cause TEXT NOT NULL DEFAULT 'null';
ALTER TABLE commands ADD COLUMN cause TEXT NOT NULL DEFAULT 'null';
ALTER TABLE deliveries ADD COLUMN cause TEXT NOT NULL DEFAULT 'null';
ALTER TABLE findings ADD COLUMN cause TEXT NOT NULL DEFAULT 'null';
ALTER TABLE payments ADD COLUMN cause TEXT NOT NULL DEFAULT 'null';
ALTER TABLE rollout_cabinets ADD COLUMN cause TEXT NOT NULL DEFAULT 'null';
ALTER TABLE rollouts ADD COLUMN cause TEXT NOT NULL DEFAULT 'null';

ALTER TABLE webhooks ADD COLUMN language TEXT NOT NULL DEFAULT 'en';

-- The keys that the change's author set, in JSON. A layer may have had their values already.
ALTER TABLE changes ADD COLUMN asked TEXT NOT NULL DEFAULT '[]';

-- For `clear`, `self_test` and `in_service`: when the command acted by the cabinet's clock, when the hub learned that,
-- how many games the cabinet had begun, the faults that remained or followed, and whether another fault kept the claw
-- from homing. A `restart` is unchecked until the cabinet's next boot.
ALTER TABLE commands ADD COLUMN acted_ms BIGINT;
ALTER TABLE commands ADD COLUMN heard_ms BIGINT;
ALTER TABLE commands ADD COLUMN faults TEXT NOT NULL DEFAULT '[]';
ALTER TABLE commands ADD COLUMN games_begun BIGINT;
ALTER TABLE commands ADD COLUMN is_unchecked BIGINT NOT NULL DEFAULT 0;
CREATE INDEX commands_by_acted ON commands (cabinet, acted_ms) WHERE acted_ms IS NOT NULL;

-- The first version of the cabinet's settings that no longer has the rollout.
ALTER TABLE rollout_cabinets ADD COLUMN rollback_version BIGINT;

-- A refusal is kept after the schedule's hours have ended, until the cabinet is sent the schedule again.
CREATE TABLE schedule_refusals (
    schedule TEXT NOT NULL,
    cabinet BIGINT NOT NULL,
    cause TEXT NOT NULL,
    PRIMARY KEY (schedule, cabinet)
);

CREATE INDEX changes_by_reverted ON changes (reverts) WHERE reverts IS NOT NULL;
