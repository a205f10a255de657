package controller

import (
	"context"
	"fmt"
	"math"
	"time"

	prometheus "github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"fairway.dev/fairway/internal/controller/outbound"
	"fairway.dev/fairway/internal/fleet"
)

const queryTimeout = 10 * time.Second

// measure asks every check. One that is out of bounds fails, whatever the others say; else one with no data blocks.
func measure(ctx context.Context, config *fleet.Config, checks []fleet.Check) fleet.Outcome {
	outcome := fleet.Outcome{Result: fleet.StepDone}
	for _, check := range checks {
		credential := config.Credentials[check.Prometheus.Credential]
		samples, err := query(ctx, check.Prometheus, credential)
		o := judge(check, samples)
		if err != nil {
			o.Message += ": " + credential.Hide(err.Error())
		}
		if o.Result == fleet.StepFailed {
			return o
		}
		if outcome.Result == fleet.StepDone {
			outcome = o
		}
	}
	return outcome
}

// judge holds every series to the bounds. NaN, which a ratio of no requests gives, is no data.
func judge(check fleet.Check, samples model.Vector) fleet.Outcome {
	bounds, seen := check.Prometheus, false
	for _, sample := range samples {
		value, series := float64(sample.Value), ""
		if math.IsNaN(value) || sample.Histogram != nil {
			continue
		}
		if seen = true; len(sample.Metric) > 0 {
			series = " for " + sample.Metric.String()
		}
		switch {
		case bounds.Max != nil && value > *bounds.Max:
			return fleet.Outcome{Result: fleet.StepFailed, Message: fmt.Sprintf("check %s is %g%s, above its maximum of %g", check.Name, value, series, *bounds.Max)}
		case bounds.Min != nil && value < *bounds.Min:
			return fleet.Outcome{Result: fleet.StepFailed, Message: fmt.Sprintf("check %s is %g%s, below its minimum of %g", check.Name, value, series, *bounds.Min)}
		}
	}
	if !seen {
		return fleet.Outcome{Result: fleet.StepUnsure, Message: fmt.Sprintf("check %s has no data", check.Name)}
	}
	return fleet.Outcome{Result: fleet.StepDone}
}

func query(ctx context.Context, check fleet.PrometheusCheck, credential *fleet.Credential) (model.Vector, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	caller, err := outbound.Client(credential)
	if err != nil {
		return nil, err
	}
	client, err := prometheus.NewClient(prometheus.Config{Address: check.URL, Client: caller})
	if err != nil {
		return nil, err
	}
	value, _, err := v1.NewAPI(client).Query(ctx, check.Query, time.Time{})
	if err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case model.Vector:
		return value, nil
	case *model.Scalar:
		return model.Vector{{Value: value.Value}}, nil
	}
	return nil, fmt.Errorf("the query gives a %s; it has to give a number or an instant vector", value.Type())
}
