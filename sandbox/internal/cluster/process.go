package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

type process struct {
	name, log string
	cancel    context.CancelFunc
	ended     chan struct{}
}

func (c *Cluster) spawn(name string, flags []string) (*process, error) {
	path, err := os.Executable()
	if c.programs != "" {
		path, err = filepath.Abs(filepath.Join(c.programs, name))
	}
	if err != nil {
		return nil, err
	}
	log, err := os.Create(c.file(name + ".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	life, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(life, path, flags...)
	cmd.Args[0] = name // also what Kubernetes names the field manager after
	cmd.Env = []string{"GOGC=250"}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, err
	}
	p := &process{name: name, log: log.Name(), cancel: cancel, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // its log says why
		close(p.ended)
	}()
	return p, nil
}

// until waits for check to pass while the process lives.
func (p *process) until(ctx context.Context, check func(context.Context) error) error {
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.ended:
			log, _ := os.ReadFile(p.log)
			return fmt.Errorf("%s ended:\n%s", p.name, log[max(0, len(log)-2000):])
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", p.name, err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// kill skips the graceful shutdown: there is nothing to save.
func (p *process) kill() {
	if p != nil {
		p.cancel()
		<-p.ended
	}
}
