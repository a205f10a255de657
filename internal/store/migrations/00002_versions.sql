-- +goose Up

CREATE TABLE versions (
    application    TEXT NOT NULL,
    name           TEXT NOT NULL,
    digest         TEXT NOT NULL,
    origin         TEXT NOT NULL,
    images         TEXT NOT NULL,
    created_by     TEXT NOT NULL,
    created_at     BIGINT NOT NULL,
    rejection      TEXT,
    content_sealed BYTEA NOT NULL,
    PRIMARY KEY (application, name)
);
CREATE INDEX versions_by_age ON versions (application, created_at);

-- A check is due from due_at, unless that is 0. While leased_until is not 0, the attempt of that
-- number is running it. The outcome is sealed because an error can quote an application's values.
CREATE TABLE source_checks (
    application    TEXT PRIMARY KEY,
    due_at         BIGINT NOT NULL,
    attempt        BIGINT NOT NULL,
    leased_until   BIGINT NOT NULL,
    failing        BOOLEAN NOT NULL,
    outcome_sealed BYTEA
);
