package record

import "errors"

// ErrLocked means that another runner holds the lock.
var ErrLocked = errors.New("the set is locked")
