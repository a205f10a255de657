// Package upstream starts, on loopback, the servers that sources come from:
// Git over HTTP and SSH, a chart repository and an OCI registry.
package upstream

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Options say how a server guards itself.
type Options struct {
	// Password, if set, is demanded with basic authentication, under any user's name.
	Password string
	// TLS serves under a private CA.
	TLS bool
}

// A Server is an HTTP server that remembers what it was asked.
type Server struct {
	*httptest.Server

	mu       sync.Mutex
	requests []Request
}

// A Request is one that a Server got.
type Request struct{ Method, Path, Authorization string }

// Serve starts a server for handler, until the test ends.
func Serve(t testing.TB, o Options, handler http.Handler) *Server {
	t.Helper()
	s := &Server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, Request{r.Method, r.URL.Path, r.Header.Get("Authorization")})
		s.mu.Unlock()
		if _, password, _ := r.BasicAuth(); o.Password != "" && password != o.Password {
			w.Header().Set("WWW-Authenticate", `Basic realm="upstream"`)
			// Real hosts have been known to repeat what they were sent.
			http.Error(w, "refused: "+password+" "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if o.TLS {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

// CA returns the certificate to trust, as PEM.
func (s *Server) CA() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

// Requests returns every request so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
