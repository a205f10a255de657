-- Every migration is one text for SQLite and PostgreSQL. The types that mean the same in both are
-- TEXT, BIGINT, BOOLEAN and BYTEA. Times are microseconds since 1970. A column whose name ends in
-- _sealed is encrypted, and is found by that name when the key is rotated.

-- +goose Up

-- One row, about this database rather than the fleet. Writers take turns by locking it.
CREATE TABLE state (
    key_id       TEXT NOT NULL,
    config_stamp TEXT NOT NULL,
    restored_at  BIGINT NOT NULL
);
INSERT INTO state VALUES ('', '', 0);

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);

CREATE TABLE documents (
    kind        TEXT NOT NULL,
    name        TEXT NOT NULL,
    declared    BOOLEAN NOT NULL,
    body_sealed BYTEA NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE TABLE tokens (
    name         TEXT PRIMARY KEY,
    hash         TEXT NOT NULL UNIQUE,
    role         TEXT NOT NULL,
    applications TEXT NOT NULL,
    created_by   TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    expires_at   BIGINT NOT NULL
);

CREATE TABLE audit (
    id          BIGINT PRIMARY KEY,
    at          BIGINT NOT NULL,
    actor       TEXT NOT NULL,
    action      TEXT NOT NULL,
    application TEXT NOT NULL,
    subject     TEXT NOT NULL,
    reason      TEXT NOT NULL
);
CREATE INDEX audit_by_application ON audit (application, id);
