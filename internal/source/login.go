package source

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strings"

	"fairway.dev/fairway/internal/fleet"
)

// A Login is what to show to one host, and how to know that host.
type Login struct {
	// URL names the host. Its path decides only between several logins for the same host.
	URL string
	// Alias is the name that `helm repo add` gave to the repository at URL.
	Alias string

	Username string
	// Password is a password or a token.
	Password string

	SSHKey, SSHPassphrase, KnownHosts string

	// CA, ClientCert and ClientKey are PEM.
	CA, ClientCert, ClientKey string
	InsecureSkipVerify        bool
}

// LoginsFor returns the logins that an application's source may use: first its own credential,
// for the host of its address, and then every credential that names a host.
func LoginsFor(src fleet.Source, credentials map[string]*fleet.Credential) []Login {
	var address, own string
	switch {
	case src.Git != nil:
		address, own = src.Git.URL, src.Git.Credential
	case src.Helm != nil:
		address, own = src.Helm.Repository, src.Helm.Credential
		if src.Helm.PlainHTTP {
			address = strings.Replace(address, ociScheme, "http://", 1)
		}
	}
	var logins []Login
	if c := credentials[own]; c != nil && (c.Spec.Host == "" || namesHostOf(c.Spec.Host, address)) {
		if u, err := parseAddress(address); err == nil {
			logins = append(logins, loginAt(u.Scheme+"://"+u.Host+"/"+strings.Trim(u.Path, "/"), c.Spec))
		}
	}
	for _, c := range fleet.Sorted(credentials) {
		switch host := c.Spec.Host; {
		case strings.Contains(host, "://"):
			logins = append(logins, loginAt(host, c.Spec))
		case host != "":
			logins = append(logins, loginAt("https://"+host, c.Spec), loginAt("ssh://"+host, c.Spec))
		}
	}
	return logins
}

// namesHostOf reports whether a credential's host, which may have a scheme, a port and a path, is that of address.
func namesHostOf(host, address string) bool {
	u, err := parseAddress(address)
	if err != nil {
		return false
	}
	if !strings.Contains(host, "://") {
		host = u.Scheme + "://" + host
	}
	own, err := url.Parse(host)
	return err == nil && sameHost(own, u)
}

func loginAt(address string, c fleet.CredentialSpec) Login {
	return Login{
		URL: address, Username: c.Username, Password: strings.TrimRight(cmp.Or(c.Password.Value, c.Token.Value), "\r\n"),
		SSHKey: c.SSHKey.Value, SSHPassphrase: c.Passphrase.Value, KnownHosts: c.KnownHosts,
		CA: c.CertificateAuthority, ClientCert: c.ClientCertificate.Value, ClientKey: c.ClientKey.Value,
	}
}

// user is the name that goes with the password. Hosts that take a token want one, but not any in particular.
func (l *Login) user() string { return cmp.Or(l.Username, "git") }

// loginFor returns the login for u's host whose path is nearest to u's; of equals, the first.
func (s *session) loginFor(u *url.URL) *Login {
	var best *Login
	bestScore := -1
	for i, l := range s.Logins {
		own, err := parseAddress(l.URL)
		if err != nil || !sameHost(own, u) || !l.suits(u) {
			continue
		}
		score := 0
		if prefix := strings.TrimSuffix(own.Path, "/"); within("/"+strings.TrimPrefix(u.Path, "/"), prefix) {
			score = 1 + len(prefix)
		}
		if score > bestScore {
			best, bestScore = &s.Logins[i], score
		}
	}
	return best
}

// suits reports whether a login has anything for u's protocol. A host may have one for SSH, and another for HTTP.
func (l *Login) suits(u *url.URL) bool {
	if u.Scheme == "ssh" {
		return l.SSHKey != ""
	}
	return l.Password+l.CA+l.ClientCert != "" || l.InsecureSkipVerify
}

// sameHost reports whether a login for own may go to u: the same name and port, and never with less protection.
func sameHost(own, u *url.URL) bool {
	if own.Scheme == "http" && u.Scheme == "https" && own.Port() == "" && u.Port() == "" {
		return strings.EqualFold(own.Hostname(), u.Hostname())
	}
	if own.Scheme == "https" && u.Scheme == "http" || (own.Scheme == "ssh") != (u.Scheme == "ssh") {
		return false
	}
	return strings.EqualFold(hostPort(own), hostPort(u))
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "oci": "443", "ssh": "22"}

func hostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

var scpAddress = regexp.MustCompile(`^(?:([^@/:]+)@)?([^@/:\\]{2,}):(.+)$`)

// parseAddress reads a URL, Git's short form for SSH (git@host:path), or a path on this machine.
func parseAddress(address string) (*url.URL, error) {
	if strings.Contains(address, "://") {
		u, err := url.Parse(address)
		if err != nil {
			return nil, errors.New(redactURL(address) + " is not an address")
		}
		return u, nil
	}
	if m := scpAddress.FindStringSubmatch(address); m != nil {
		return &url.URL{Scheme: "ssh", User: url.User(m[1]), Host: m[2], Path: m[3]}, nil
	}
	return &url.URL{Scheme: "file", Path: address}, nil
}

var (
	userInfo       = regexp.MustCompile(`(?i)((?:https?|oci)://)[^/\s]*@`)
	queryParameter = regexp.MustCompile(`[?&][^?&=]+=[^&]*`)
)

// redactURL drops the parts of an address that can hold a secret: the user, and every parameter but a Git ref.
func redactURL(address string) string {
	return queryParameter.ReplaceAllStringFunc(userInfo.ReplaceAllString(address, "$1"), func(parameter string) string {
		if name, _, _ := strings.Cut(parameter[1:], "="); name == "ref" || name == "version" {
			return parameter
		}
		return ""
	})
}

// scrub takes every secret out of an error, since a host may echo what it was sent.
func (f *Fetcher) scrub(err error) error {
	text := userInfo.ReplaceAllString(err.Error(), "$1")
	for _, l := range f.Logins {
		if l.Password == "" {
			continue
		}
		basic := base64.StdEncoding.EncodeToString([]byte(l.user() + ":" + l.Password))
		text = strings.NewReplacer(basic, "***", l.Password, "***").Replace(text)
	}
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}
