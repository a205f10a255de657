-- +goose Up

-- The live column has an installation's health alone. A cause or a field's name can quote its values, and goes here.
ALTER TABLE installations ADD COLUMN live_sealed BYTEA;

-- A notification is kept until its notifier has taken it, or has been given up on.
CREATE TABLE notifications (
    id          TEXT NOT NULL,
    notifier    TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    body_sealed BYTEA NOT NULL,
    PRIMARY KEY (id, notifier)
);
CREATE INDEX notifications_by_age ON notifications (created_at);
