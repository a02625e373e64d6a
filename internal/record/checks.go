package record

// Checks says when each machine counts as ready.
type Checks struct{}
