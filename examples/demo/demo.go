package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

// patience bounds each step.
const patience = 5 * time.Minute

// A demo remembers its first error, after which every step does nothing. So the story reads straight through.
type demo struct {
	ctx        context.Context
	terminal   bool
	url, token string
	err        error
}

func (d *demo) styled(code, text string) string {
	if !d.terminal || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (d *demo) chapter(title, text string) {
	if d.err == nil {
		fmt.Printf("\n%s\n%s\n", d.styled("1;34", "== "+title), text)
	}
}

func (d *demo) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(d.ctx, name, args...)
	cmd.Env = append(os.Environ(), "FAIRWAY_SERVER="+d.url, "FAIRWAY_TOKEN="+d.token)
	return cmd
}

// fairway shows a command, runs it, and checks its exit code. Any further arguments may hold spaces.
func (d *demo) fairway(exit int, line string, further ...string) {
	if d.err != nil {
		return
	}
	args := append(strings.Fields(line), further...)
	for _, arg := range further {
		line += " " + strconv.Quote(arg)
	}
	fmt.Printf("\n%s\n", d.styled("1", "$ fairway "+line))
	cmd := d.command(program, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stdout
	if d.err = cmd.Start(); d.err != nil {
		return
	}
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // its exit code tells
	if got := cmd.ProcessState.ExitCode(); got != exit {
		d.err = fmt.Errorf("`fairway %s` exited %d, and should have exited %d", line, got, exit)
	} else if exit != 0 {
		fmt.Println(d.styled("2", fmt.Sprintf("(exit %d, as it should)", exit)))
	}
}

// quietly runs a command that is no part of the story, and shows it only if it fails.
func (d *demo) quietly(line string) []byte {
	if d.err != nil {
		return nil
	}
	out, err := d.command(program, strings.Fields(line)...).CombinedOutput()
	if err != nil {
		d.err = fmt.Errorf("`fairway %s`: %w\n%s", line, err, out)
	}
	return out
}

func (d *demo) await(what string, done func() bool) {
	deadline := time.Now().Add(patience)
	for d.err == nil && !done() {
		select {
		case <-d.ctx.Done():
			d.err = d.ctx.Err()
		case now := <-time.After(250 * time.Millisecond):
			if now.After(deadline) {
				d.err = fmt.Errorf("waited %s for %s", patience, what)
			}
		}
	}
}

func (d *demo) awaitApproval(app string) {
	d.await("the rollout of "+app+" to ask for approval", func() bool {
		var rollout struct{ Gate, Reason, EndedAt string }
		if out := d.quietly("rollout status " + app + " --channel stable -o json"); d.err == nil {
			d.err = json.Unmarshal(out, &rollout)
		}
		if rollout.EndedAt != "" {
			d.err = fmt.Errorf("the rollout of %s ended without asking for approval: %s", app, rollout.Reason)
		}
		return rollout.Gate == "approval"
	})
}

// deployments reaches the shop's Deployments in a cluster past Fairway, as kubectl would.
func (d *demo) deployments(cluster string) (dynamic.ResourceInterface, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: os.Getenv("KUBECONFIG")}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: contexts[cluster]}).ClientConfig()
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return client.Resource(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}).Namespace("shop"), nil
}

// A sighting is what a cluster itself says of the shop's web Deployment. Its generation counts every change to it.
type sighting struct {
	image      string
	generation int64
}

func (d *demo) look(cluster string) (s sighting) {
	if d.err != nil {
		return s
	}
	deployments, err := d.deployments(cluster)
	var web *unstructured.Unstructured
	if err == nil {
		web, err = deployments.Get(d.ctx, "web", metav1.GetOptions{})
	}
	if d.err = err; err != nil {
		return s
	}
	containers, _, _ := unstructured.NestedSlice(web.Object, "spec", "template", "spec", "containers")
	s.image, _ = containers[0].(map[string]any)["image"].(string)
	s.generation = web.GetGeneration()
	return s
}

// runs checks that clusters have a version of the web image.
func (d *demo) runs(version string, clusters ...string) {
	for _, cluster := range clusters {
		if image := d.look(cluster).image; d.err == nil && image != webImage+":"+version {
			d.err = fmt.Errorf("%s runs %s, and should run %s", cluster, image, version)
		}
	}
	d.confirm(fmt.Sprintf("web:%s is in %s", version, strings.Join(clusters, " and ")))
}

func (d *demo) untouched(cluster string, before sighting) {
	if now := d.look(cluster); d.err == nil && now != before {
		d.err = fmt.Errorf("%s was written to: it had %v, and has %v", cluster, before, now)
	}
	d.confirm("web was never written to in " + cluster)
}

func (d *demo) confirm(fact string) {
	if d.err == nil {
		fmt.Println(d.styled("32", "Checked with Kubernetes: "+fact+"."))
	}
}

func (d *demo) editByHand(cluster, image string) {
	if d.err != nil {
		return
	}
	deployments, err := d.deployments(cluster)
	if err == nil {
		patch := fmt.Sprintf(`{"spec": {"template": {"spec": {"containers": [{"name": "web", "image": %q}]}}}}`, image)
		_, err = deployments.Patch(d.ctx, "web", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "kubectl-set"})
	}
	d.err = err
}
