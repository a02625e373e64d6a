package compile_test

import (
	"encoding/json"
	"testing"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

func TestAProbesStatusesReachTheWorker(t *testing.T) {
	for written, want := range map[string]spec.Statuses{"null": nil, "204": {204}, "[204]": {204}, "[200, 429, 503]": {200, 429, 503}} {
		sent := compile.Stack(rt.LoadBox(t, "probes: {api: {port: 8200, https: /health, status: "+written+"}}"), seal.Key{})
		var received spec.Stack
		check.NoError(t, json.Unmarshal(field.JSON(sent), &received))
		check.Equal(t, written, received.Profiles[0].Readiness.Probes[0].Status, want)
	}
}
