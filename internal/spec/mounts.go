package spec

import (
	"crypto/sha256"
	"fmt"
)

// Share is a folder that the hypervisor offers to a guest.
type Share struct {
	// Path is where the guest mounts the folder.
	Path     string `json:"path"`
	Folder   string `json:"folder"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// Mount says how a guest mounts a Share.
type Mount struct {
	Path       string `json:"path"`
	ReadOnly   bool   `json:"readOnly,omitempty"`
	KeepOwners bool   `json:"keepOwners,omitempty"`
}

// ShareTagPrefix starts the tag of each Share. It tells them from the user's own, in `xml`.
const ShareTagPrefix = "drover-"

// ShareTag returns the name under which the guest finds the folder for a path. 9p allows at most 31 characters.
func ShareTag(path string) string {
	sum := sha256.Sum256([]byte(path))
	return fmt.Sprintf("%s%x", ShareTagPrefix, sum[:8])
}
