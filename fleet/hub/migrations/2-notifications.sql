-- Alerts in the order in which they opened and cleared. Each subscription remembers how far it has been told.
CREATE TABLE alert_changes (
    number NUMBERED,
    alert BIGINT NOT NULL,
    is_cleared BIGINT NOT NULL,
    time_ms BIGINT NOT NULL
);

CREATE TABLE alert_notes (
    number NUMBERED,
    alert BIGINT NOT NULL,
    cabinet BIGINT NOT NULL,
    author TEXT NOT NULL,
    time_ms BIGINT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX alert_notes_by_alert ON alert_notes (alert);

-- The services that the hub may send through.
CREATE TABLE channels (
    service TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    sender TEXT NOT NULL,
    login TEXT NOT NULL,
    secret TEXT NOT NULL
);

CREATE TABLE subscriptions (
    account BIGINT NOT NULL REFERENCES users,
    service TEXT NOT NULL,
    address TEXT NOT NULL,
    choices TEXT NOT NULL, -- in JSON
    told BIGINT NOT NULL, -- the number of the last of `alert_changes` that it has been told of
    summary_ms BIGINT, -- when its next summary is due
    test_ms BIGINT, -- when a test was asked for, until it has been tried
    test_due_ms BIGINT NOT NULL DEFAULT 0, -- no test is sent before this time
    due_ms BIGINT NOT NULL DEFAULT 0, -- no alert and no summary is sent before this time
    failures BIGINT NOT NULL DEFAULT 0,
    problem TEXT NOT NULL DEFAULT '',
    delivered_ms BIGINT,
    PRIMARY KEY (account, service)
);
