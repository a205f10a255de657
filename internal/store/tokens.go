package store

import (
	"context"

	"fairway.dev/fairway/internal/fleet"
)

const tokenColumns = "name, role, applications, created_by, created_at, expires_at"

func scanToken(row scanner) (t fleet.Token, err error) {
	err = row.Scan(&t.Name, &t.Role, asJSON(&t.Applications), &t.CreatedBy, asTime(&t.CreatedAt), asTime(&t.ExpiresAt))
	return t, err
}

// Tokens returns every token, expired or not, oldest first.
func (tx *Tx) Tokens(ctx context.Context) ([]fleet.Token, error) {
	return list(ctx, tx, scanToken, "SELECT "+tokenColumns+" FROM tokens ORDER BY created_at, name")
}

// TokenByHash returns the token whose secret has this hash, if there is one.
func (tx *Tx) TokenByHash(ctx context.Context, hash string) (token fleet.Token, found bool, err error) {
	token, err = scanToken(tx.row(ctx, "SELECT "+tokenColumns+" FROM tokens WHERE hash = $1", hash))
	if isNoRows(err) {
		return token, false, nil
	}
	return token, err == nil, err
}

// PutToken stores a token, in place of any other of its name.
func (tx *Tx) PutToken(ctx context.Context, t fleet.Token, hash string) error {
	if err := tx.DeleteToken(ctx, t.Name); err != nil {
		return err
	}
	return tx.exec(ctx, "INSERT INTO tokens ("+tokenColumns+", hash) VALUES ($1, $2, $3, $4, $5, $6, $7)",
		t.Name, t.Role, asJSON(&t.Applications), t.CreatedBy, asTime(&t.CreatedAt), asTime(&t.ExpiresAt), hash)
}

// DeleteToken forgets a token.
func (tx *Tx) DeleteToken(ctx context.Context, name string) error {
	return tx.exec(ctx, "DELETE FROM tokens WHERE name = $1", name)
}
