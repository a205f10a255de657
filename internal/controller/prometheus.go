package controller

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"net/http"
	"time"

	prometheus "github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"fairway.dev/fairway/internal/fleet"
)

const queryTimeout = 10 * time.Second

// measure asks every check. One that is out of bounds fails, whatever the others say; else one with no data blocks.
func measure(ctx context.Context, config *fleet.Config, checks []fleet.Check) fleet.Outcome {
	outcome := fleet.Outcome{Result: fleet.StepDone}
	for _, check := range checks {
		samples, err := query(ctx, check.Prometheus, config.Credentials[check.Prometheus.Credential])
		o := judge(check, samples)
		if err != nil {
			o.Message += ": " + err.Error()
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
	transport, err := newSigner(credential)
	if err != nil {
		return nil, err
	}
	client, err := prometheus.NewClient(prometheus.Config{Address: check.URL, Client: &http.Client{
		Transport: transport,
		// A redirect would take the credential to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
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

// A signer sends requests with a credential.
type signer struct {
	transport  *http.Transport
	credential fleet.CredentialSpec
}

func newSigner(credential *fleet.Credential) (*signer, error) {
	s := &signer{transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{}}}
	if credential == nil {
		return s, nil
	}
	s.credential = credential.Spec
	if pem := s.credential.CertificateAuthority; pem != "" {
		s.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		s.transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(pem))
	}
	if pem := s.credential.ClientCertificate.Value; pem != "" {
		certificate, err := tls.X509KeyPair([]byte(pem), []byte(s.credential.ClientKey.Value))
		if err != nil {
			return nil, fmt.Errorf("credential %s: %w", credential.Name, err)
		}
		s.transport.TLSClientConfig.Certificates = []tls.Certificate{certificate}
	}
	return s, nil
}

func (s *signer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if token := s.credential.Token.Value; token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	} else if s.credential.Username != "" {
		request.SetBasicAuth(s.credential.Username, s.credential.Password.Value)
	}
	return s.transport.RoundTrip(request)
}
