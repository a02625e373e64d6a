package gateway

import (
	"encoding/json"
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/formats"
)

// A gateway that is out of reach keeps its old files, and must still agree with the others on keys, addresses and network IDs.
func TestTheConfigurationOfVersion2StaysTheSame(t *testing.T) {
	_, text := configOf(t, twoGateways(), 0, record.Secret{1, 2, 3})
	formats.Unchanged(t, "v2/gateway.json", json.RawMessage(text))
}
