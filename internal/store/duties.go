package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// ClaimInterval is how often a holder of duties has to call Claim.
	ClaimInterval = 3 * time.Second
	// dutyLapse is how long the duties of a replica that is frozen or cut off stay its own. One that dies loses them at once.
	dutyLapse = "15s"
	// dutyLocks is the first key of their advisory locks.
	dutyLocks = "1719099770"
)

// Duties gives each of some named, lasting tasks to one replica. Holding one writes nothing.
// It is no fence: a replica learns that it has lost a duty only at its next Claim. It is for one goroutine.
type Duties interface {
	// Claim takes those of the duties that nobody has, gives up any that is not among them,
	// and returns all that are held. After an error none is.
	Claim(ctx context.Context, names []string) ([]string, error)
	// Resign gives them all up.
	Resign(ctx context.Context)
}

// Duties returns a new holder, which has none yet.
func (s *Store) Duties() Duties { return s.duties() }

// soleDuties are those of the one server that SQLite allows.
type soleDuties struct{}

func (*sqliteDialect) duties() Duties { return soleDuties{} }

func (soleDuties) Claim(_ context.Context, names []string) ([]string, error) { return names, nil }

func (soleDuties) Resign(context.Context) {}

// lockedDuties are advisory locks, which last as long as their session.
type lockedDuties struct {
	dialect *postgresDialect
	conn    *pgx.Conn
	held    []string
}

func (d *postgresDialect) duties() Duties { return &lockedDuties{dialect: d} }

func (d *lockedDuties) Claim(ctx context.Context, names []string) (_ []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*ClaimInterval)
	defer cancel()
	if d.conn == nil {
		d.conn, err = d.dialect.session(ctx, "SET idle_session_timeout = '"+dutyLapse+"'")
	}
	if err == nil {
		_, err = d.conn.Exec(ctx, "SELECT pg_advisory_unlock("+dutyLocks+", hashtext(name)) FROM (SELECT unnest($1::text[]) EXCEPT SELECT unnest($2::text[])) AS dropped (name)", d.held, names)
	}
	if err == nil {
		// A session that takes a lock twice has to give it up twice.
		err = d.conn.QueryRow(ctx, `SELECT ARRAY(SELECT name FROM unnest($2::text[]) AS name
			WHERE CASE WHEN name = ANY($1::text[]) THEN TRUE ELSE pg_try_advisory_lock(`+dutyLocks+`, hashtext(name)) END)`, d.held, names).Scan(&d.held)
	}
	if err != nil {
		d.Resign(ctx)
	}
	return d.held, explain(err)
}

func (d *lockedDuties) Resign(ctx context.Context) {
	if d.conn != nil {
		_ = d.conn.Close(ctx) // the locks go with the connection, however it ends
	}
	d.conn, d.held = nil, nil
}
