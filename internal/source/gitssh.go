package source

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// sshGit runs git-upload-pack over SSH. go-git's own client would read the
// machine's ~/.ssh/config and agent, and cannot be stopped during the handshake.
type sshGit struct {
	client         *ssh.Client
	stdin          io.Writer
	stdout, stderr io.Reader
}

func (s *session) dialSSH(ctx context.Context, u *url.URL) (*sshGit, error) {
	config, err := s.sshConfig(ctx, u)
	if err != nil {
		return nil, err
	}
	conn, err := dialer.DialContext(ctx, "tcp", hostPort(u))
	if err != nil {
		return nil, err
	}
	// The session's context always ends, and this is what bounds every read.
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	secure, channels, requests, err := ssh.NewClientConn(conn, hostPort(u), config)
	switch {
	case knownhosts.IsHostKeyChanged(err):
		return nil, fmt.Errorf("the host key of %s is not the one in the known hosts", u.Host)
	case knownhosts.IsHostUnknown(err):
		return nil, fmt.Errorf("%s is not in the known hosts; `ssh-keyscan` prints its line", u.Host)
	case err != nil:
		return nil, err
	}
	g := &sshGit{client: ssh.NewClient(secure, channels, requests)}
	command, err := g.client.NewSession()
	if err != nil {
		return nil, err
	}
	// These fail only after Start, or when called twice.
	g.stdin, _ = command.StdinPipe()
	g.stdout, _ = command.StdoutPipe()
	g.stderr, _ = command.StderrPipe()
	repository := u.Path
	if strings.HasPrefix(repository, "/~") {
		repository = repository[1:]
	}
	if strings.HasPrefix(repository, "-") {
		return nil, errors.New("a repository's path cannot start with a dash")
	}
	return g, command.Start("git-upload-pack '" + strings.ReplaceAll(repository, "'", `'\''`) + "'")
}

func (g *sshGit) AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error) {
	refs := packp.NewAdvRefs()
	err := refs.Decode(&cappedReader{ReadCloser: io.NopCloser(g.stdout), what: "the list of branches and tags", limit: maxDownload})
	if errors.Is(err, packp.ErrEmptyAdvRefs) || err == nil && refs.IsEmpty() {
		return nil, transport.ErrEmptyRemoteRepository
	}
	if errors.Is(err, packp.ErrEmptyInput) {
		if said := bufio.NewScanner(g.stderr); said.Scan() {
			return nil, fmt.Errorf("the host says %q", said.Text())
		}
	}
	transport.FilterUnsupportedCapabilities(refs.Capabilities)
	return refs, err
}

func (g *sshGit) UploadPack(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	if err := request.UploadRequest.Encode(g.stdin); err != nil {
		return nil, err
	}
	if err := pktline.NewEncoder(g.stdin).EncodeString("done\n"); err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	return response, response.Decode(io.NopCloser(g.stdout))
}

func (g *sshGit) Close() error {
	// Tells a host that is still waiting that nothing is wanted, so that it logs no fault.
	_, _ = g.stdin.Write(pktline.FlushPkt)
	return g.client.Close()
}

func (s *session) sshConfig(ctx context.Context, u *url.URL) (*ssh.ClientConfig, error) {
	login := s.loginFor(u)
	var signers []ssh.Signer
	var known, user string
	switch {
	case login != nil:
		signer, err := parseKey(login.SSHKey, login.SSHPassphrase)
		if err != nil {
			return nil, fmt.Errorf("the credential's SSH key: %w", err)
		}
		signers, known, user = []ssh.Signer{signer}, login.KnownHosts, login.Username
	case s.userSSH:
		signers, known = userSSH(ctx)
	default:
		return nil, fmt.Errorf("SSH needs a credential for %s, with a key and known hosts", u.Host)
	}
	hosts, err := parseKnownHosts(known)
	if err != nil {
		return nil, fmt.Errorf("the known hosts: %w", err)
	}
	return &ssh.ClientConfig{
		User:              cmp.Or(u.User.Username(), user, "git"),
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		HostKeyCallback:   hosts.HostKeyCallback(),
		HostKeyAlgorithms: hosts.HostKeyAlgorithms(hostPort(u)),
	}, nil
}

func parseKey(key, passphrase string) (ssh.Signer, error) {
	if passphrase != "" {
		return ssh.ParsePrivateKeyWithPassphrase([]byte(key), []byte(passphrase))
	}
	return ssh.ParsePrivateKey([]byte(key))
}

// parseKnownHosts goes through a file because the library reads nothing else.
func parseKnownHosts(lines string) (*knownhosts.HostKeyDB, error) {
	file, err := os.CreateTemp("", "fairway-known-hosts-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(lines)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return knownhosts.NewDB(file.Name())
}

// userSSH returns the keys that ssh would try by default, and the user's known hosts.
func userSSH(ctx context.Context) (signers []ssh.Signer, known string) {
	if conn, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv("SSH_AUTH_SOCK")); err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		signers, _ = agent.NewClient(conn).Signers() // the keys on disk may still do
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return signers, ""
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if signer, err := parseKey(optionalFile(filepath.Join(home, ".ssh", name)), ""); err == nil {
			signers = append(signers, signer)
		}
	}
	return signers, optionalFile(filepath.Join(home, ".ssh", "known_hosts"))
}
