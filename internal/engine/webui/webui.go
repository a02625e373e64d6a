// Package webui serves Temporal's web UI to one user. Temporal's own UI server has no suitable login, so every local user could
// act with that user's certificate.
package webui

import (
	"crypto/rand"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/temporalio/ui-server/v2/server/api"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"

	"github.com/drover-vm/drover/internal/engine"
)

// Serve serves the UI in the background, until stop is called. It calls used for each request that it accepts.
func Serve(listener net.Listener, upstream engine.Upstream, token string, used func()) (stop func(), err error) {
	conn, err := dial(upstream)
	if err != nil {
		return nil, err
	}
	login := login{token: token, cookie: rand.Text(), base: "/" + rand.Text()}
	pages, err := temporalUI(conn, upstream, login.base)
	if err != nil {
		conn.Close()
		return nil, err
	}
	server := &http.Server{Handler: login.guard(used, pages), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return func() {
		server.Close()
		conn.Close()
	}, nil
}

// temporalUI returns the handler for the UI's pages and API. The caller must strip base from each request's path.
func temporalUI(conn *grpc.ClientConn, upstream engine.Upstream, base string) (http.Handler, error) {
	settings, err := config.NewConfigProviderWithRefresh(&config.Config{
		TemporalGRPCAddress: upstream.Address,
		EnableUI:            true,
		DefaultNamespace:    upstream.Namespace,
		// Do not contact Temporal's servers on the internet.
		DisableNewsFetch:   true,
		NotifyOnNewVersion: false,
		// These only hide buttons. The connection refuses the calls.
		ActivityCommandsDisabled:  true,
		BatchActionsDisabled:      true,
		StartWorkflowDisabled:     true,
		WorkflowPauseDisabled:     true,
		WorkflowResetDisabled:     true,
		WorkflowSignalDisabled:    true,
		WorkflowTerminateDisabled: true,
		WorkflowUpdateDisabled:    true,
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
	index, err := indexPage(assets, base)
	if err != nil {
		return nil, err
	}

	e := echo.New()
	e.Use(middleware.Recover(), middleware.Secure())
	// route.SetAPIRoutes would dial a connection of its own, with no list of allowed calls.
	e.GET("/api/v1/settings", api.GetSettings(settings))
	e.GET("/api/v1"+api.WorkflowRawHistoryUrl, api.WorkflowRawHistoryHandler(workflowservice.NewWorkflowServiceClient(conn)))
	e.Any("/api/v1/*", api.TemporalAPIHandler(settings, nil, conn))
	e.GET("/_app/*", echo.WrapHandler(http.FileServerFS(assets)))
	e.GET("/*", func(c echo.Context) error {
		c.Response().Header().Set("Content-Security-Policy", "frame-src 'self'")
		return c.HTML(http.StatusOK, index)
	})
	route.SetRenderRoute(e, "/") // a workflow's summary and details are shown through it
	return e, nil
}
