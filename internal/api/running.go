package api

import (
	"context"

	"fairway.dev/fairway/internal/fleet"
)

func (a *API) runningRoutes() {
	type installationInput struct {
		App string `path:"app"`
		Env string `path:"env"`
	}
	route(a, operation{Route: "GET /applications/{app}/installations/{env}", Role: fleet.Viewer, Summary: "Show an installation's objects, their health and drift, and its history"},
		func(ctx context.Context, in *installationInput) (fleet.InstallationDetail, error) {
			return a.catalog.Installation(ctx, in.App, in.Env)
		})
}
