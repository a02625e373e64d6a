package stack

// MaxMachines is the most machines that a stack may have.
const MaxMachines = 2000

// The other limits on a stack. docs/stack-file.md lists them.
const (
	maxFileSize = 1 << 20
	maxDepth    = 64
	// maxValues bounds the files once their aliases are expanded. Text counts once for each textPerValue bytes.
	maxValues    = 250_000
	textPerValue = 128
	maxNetworks  = 256
	// maxSettings bounds the values of all machines together, each with what it inherits.
	maxSettings = 1_000_000
	// maxContent keeps a sealed stack within Temporal's limit on a payload.
	maxContent = 1 << 20
	// maxLine bounds a name, a path or a URL.
	maxLine = 16 << 10
	// maxLabel is the length of a hostname.
	maxLabel = 63
)
