// Package webui serves Temporal's web UI to the engine's owner alone. The stock UI server has no such login, and
// would lend the engine's certificate to every local user.
package webui

import (
	"encoding/base64"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"

	"github.com/drover-vm/drover/internal/engine/internal/control"
)

// Serve serves the UI in the background, until the server is closed. It calls used for each admitted request.
func Serve(listener net.Listener, endpoint control.Endpoint, token string, used func()) (*http.Server, error) {
	pages, err := temporalUI(endpoint)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: guard(token, used, pages), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return server, nil
}

func temporalUI(endpoint control.Endpoint) (http.Handler, error) {
	certificate := base64.StdEncoding.EncodeToString(endpoint.Credentials.Certificate)
	settings, err := config.NewConfigProviderWithRefresh(&config.Config{
		TemporalGRPCAddress: endpoint.Address,
		TLS: config.TLS{
			CaData:                 certificate,
			CertData:               certificate,
			KeyData:                base64.StdEncoding.EncodeToString(endpoint.Credentials.Key),
			ServerName:             control.ServerName,
			EnableHostVerification: true,
		},
		EnableUI:         true,
		DefaultNamespace: control.Namespace,
		// Drover calls no one.
		DisableNewsFetch:   true,
		NotifyOnNewVersion: false,
		// Batches need Temporal's worker service, and a run needs the command line to seal its input.
		BatchActionsDisabled:  true,
		StartWorkflowDisabled: true,
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	if assets, err = fs.Sub(assets, "local"); err != nil {
		return nil, err
	}

	e := echo.New()
	e.Use(middleware.Recover(), middleware.Secure())
	if err := route.SetAPIRoutes(e, settings, nil); err != nil {
		return nil, err
	}
	if err := route.SetUIRoutes(e, "", assets, settings); err != nil {
		return nil, err
	}
	route.SetRenderRoute(e, "/") // a workflow's summary and details are shown through it
	return e, nil
}
