package apply

import (
	"context"
	"encoding/json"

	"fairway.dev/fairway/apply/internal/record"
)

// journal stores the position of a procedure that has to be finished once begun. Nil ends it.
func (r *run) journal(ctx context.Context, key string, position any) error {
	encoded, err := json.Marshal(position)
	if err != nil {
		return err
	}
	return r.lock.Update(ctx, func(s *record.State) {
		if position == nil {
			delete(s.Run.Journal, key)
			return
		}
		if s.Run.Journal == nil {
			s.Run.Journal = map[string]json.RawMessage{}
		}
		s.Run.Journal[key] = encoded
	})
}
