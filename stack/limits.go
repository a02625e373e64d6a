package stack

// MaxMachines is the most machines that a stack may have.
const MaxMachines = 2000

// MaxOutputSize is the most bytes that an output may have.
const MaxOutputSize = 64 << 10

// The other limits on a stack. docs/stack-file.md lists them.
const (
	maxFileSize = 1 << 20
	maxDepth    = 64
	// maxValues limits the number of values in the files, after aliases are expanded.
	// A long text counts as one more value for every textPerValue bytes.
	maxValues    = 250_000
	textPerValue = 128
	maxNetworks  = 256
	// maxSettings limits the total number of values of all machines. An inherited value counts once for each machine.
	maxSettings = 1_000_000
	// maxContent keeps a sealed stack within Temporal's limit on a payload.
	maxContent = 1 << 20
	// maxEntries limits a machine's files, packages and commands. Its progress has a fingerprint of each, and must fit in Nova's metadata.
	maxEntries = 1000
	// maxOutputs limits a stack's outputs. maxSaved keeps those that a run returns within Temporal's limit on a payload.
	maxOutputs, maxSaved = 256, 16
	// maxLine limits the length of a name, a path or a URL.
	maxLine = 16 << 10
	// maxLabel limits the length of a hostname.
	maxLabel = 63
)
