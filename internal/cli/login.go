package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"fairway.dev/fairway/internal/atomicfile"
	"fairway.dev/fairway/internal/client"
	"fairway.dev/fairway/internal/fleet"
)

// withClient makes a command's RunE out of a function that needs the server.
func withClient(run func(cmd *cobra.Command, server *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		server, err := connectServer()
		if err != nil {
			return err
		}
		return run(cmd, server, args)
	}
}

// connectServer returns a client for the server in the environment, or else the one that login saved.
func connectServer() (*client.Client, error) {
	o, err := loginFromEnvironment()
	if err != nil {
		return nil, err
	}
	if o.Server == "" || o.Token == "" {
		saved, err := savedLogin()
		if err != nil {
			return nil, err
		}
		// A saved token goes only to the server that it was saved for.
		if o.Server == "" || strings.TrimRight(o.Server, "/") == saved.Server {
			o = client.Options{Server: saved.Server, Token: cmp.Or(o.Token, saved.Token), CertificateAuthority: cmp.Or(o.CertificateAuthority, saved.CertificateAuthority)}
		}
	}
	if o.Server == "" {
		return nil, usageErrorf("no server is chosen; run `fairway login URL`, or set FAIRWAY_SERVER and FAIRWAY_TOKEN")
	}
	return client.New(o)
}

func loginFromEnvironment() (client.Options, error) {
	o := client.Options{Server: strings.TrimSpace(os.Getenv("FAIRWAY_SERVER")), Token: strings.TrimSpace(os.Getenv("FAIRWAY_TOKEN"))}
	if path := os.Getenv("FAIRWAY_CA_FILE"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return o, fmt.Errorf("FAIRWAY_CA_FILE: %w", err)
		}
		o.CertificateAuthority = string(pem)
	}
	return o, nil
}

func loginPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "fairway", "login.json"), err
}

func savedLogin() (saved client.Options, err error) {
	path, err := loginPath()
	if err != nil {
		return saved, nil // without a home folder, nothing was saved
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return saved, nil
	}
	if err == nil && json.Unmarshal(data, &saved) != nil {
		err = fmt.Errorf("%s is damaged; run `fairway login` again", path)
	}
	return saved, err
}

func saveLogin(o client.Options) error {
	path, err := loginPath()
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(o, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, bytes.NewReader(data))
}

func newLoginCommand(con *console) *cobra.Command {
	var token, caFile string
	cmd := &cobra.Command{
		Use:   "login [URL]",
		Short: "Check a token, and save it and the server's address for later commands",
		Long: `Check a token, and save it and the server's address for later commands.

The token is asked for on a terminal, and otherwise read from standard input, unless
--token or FAIRWAY_TOKEN has it. URL is FAIRWAY_SERVER by default.`,
		Example: "  fairway login http://127.0.0.1:8080 < fairway-data/admin-token",
		Args:    takes("[URL]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			o, err := loginFromEnvironment()
			if err != nil {
				return err
			}
			if o.Server = strings.TrimRight(cmp.Or(append(args, o.Server)...), "/"); o.Server == "" {
				return usageErrorf("missing argument URL")
			}
			if caFile != "" {
				pem, err := os.ReadFile(caFile)
				if err != nil {
					return exitRefused.because(err)
				}
				o.CertificateAuthority = string(pem)
			}
			if o.Token = cmp.Or(token, o.Token); o.Token == "" {
				if o.Token, err = con.askToken(); err != nil {
					return err
				}
			}
			server, err := client.New(o)
			if err != nil {
				return err
			}
			who, err := server.WhoAmI(cmd.Context())
			if err != nil {
				return err
			}
			if err := saveLogin(o); err != nil {
				return fmt.Errorf("saving the login: %w", err)
			}
			return con.report(who, "Signed in to %s as %s, with the role %s.", o.Server, who.Name, who.Role)
		},
	}
	cmd.Flags().StringVar(&token, "token", "", "the token; other users of this machine can see it here, unlike on standard input")
	cmd.Flags().StringVar(&caFile, "ca-file", "", "`file` with the authority of the server's certificate (default $FAIRWAY_CA_FILE)")
	return cmd
}

func (c *console) askToken() (token string, err error) {
	if file, ok := c.in.(*os.File); ok && isTerminal(file) {
		state, err := term.MakeRaw(int(file.Fd()))
		if err != nil {
			return "", err
		}
		// In raw mode Ctrl-C is input, so the terminal is always given back as it was.
		defer func() { _ = term.Restore(int(file.Fd()), state) }()
		token, _ = term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{file, c.errOut}, "").ReadPassword("Token: ")
	} else {
		token, _ = bufio.NewReader(asText(c.in)).ReadString('\n')
	}
	if token = strings.TrimSpace(token); token == "" {
		return "", fleet.Errorf(fleet.ErrUnauthenticated, "no token was given; pipe it in, or set FAIRWAY_TOKEN")
	}
	return token, nil
}

func newLogoutCommand(con *console) *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "Forget what login saved; the token stays valid",
		Args:  takes(),
		RunE: func(*cobra.Command, []string) error {
			path, err := loginPath()
			if err == nil {
				err = os.Remove(path)
			}
			if err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
			return con.report(struct{}{}, "Signed out.")
		},
	}
}
