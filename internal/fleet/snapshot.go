package fleet

// A Snapshot is every file that a source needs to render, with nothing left to fetch.
type Snapshot struct {
	// Files maps clean, slash-separated, relative paths to their contents.
	Files map[string][]byte `json:"files"`
	// Path is the file or folder in Files to render; "." is the top.
	Path string `json:"path"`
	// Base is the folder in Files at which an override's path starts. Empty is the top.
	Base string `json:"base,omitempty"`
}
