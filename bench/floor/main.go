// Command floor does the least that a checked apply can do: one list for each kind, then one
// dry run and one write for each changed object, 64 at a time on each cluster.
//
// It keeps no record, waits for nothing, and knows only the benchmark's kinds and labels.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

const inFlight = 64

type object struct {
	APIVersion, Kind string
	Metadata         struct {
		Namespace, Name string
		Labels          struct{ Run, Revision string }
	}
	body []byte
}

func (o object) collection(namespace string) string {
	prefix := "/apis"
	if o.APIVersion == "v1" {
		prefix = "/api"
	}
	if namespace != "" {
		namespace = "namespaces/" + namespace
	}
	return path.Join(prefix, o.APIVersion, namespace, strings.ToLower(o.Kind)+"s")
}

type cluster struct {
	host    string
	http    *http.Client
	changed []object
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: floor CONTEXT=FILE...")
	}
	clusters := make([]cluster, len(os.Args)-1)
	for _, stage := range []func(context.Context, *cluster, string) error{check, write} {
		group, ctx := errgroup.WithContext(context.Background())
		for i, arg := range os.Args[1:] {
			group.Go(func() error { return stage(ctx, &clusters[i], arg) })
		}
		if err := group.Wait(); err != nil {
			log.Fatal(err)
		}
	}
}

func check(ctx context.Context, c *cluster, arg string) error {
	name, file, _ := strings.Cut(arg, "=")
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{CurrentContext: name}).ClientConfig()
	if err != nil {
		return err
	}
	c.host = config.Host
	if c.http, err = rest.HTTPClientFor(config); err != nil {
		return err
	}
	byKind, err := read(file)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var group errgroup.Group
	for _, objects := range byKind {
		group.Go(func() error {
			changed, err := c.compare(ctx, objects)
			mu.Lock()
			defer mu.Unlock()
			c.changed = append(c.changed, changed...)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.apply(ctx, "&dryRun=All")
}

func write(ctx context.Context, c *cluster, _ string) error { return c.apply(ctx, "") }

func read(file string) (map[string][]object, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	byKind := map[string][]object{}
	for document := range bytes.SplitSeq(text, []byte("\n---\n")) {
		var o object
		if o.body, err = yaml.YAMLToJSON(document); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(o.body, &o); err != nil {
			return nil, err
		}
		byKind[o.Kind] = append(byKind[o.Kind], o)
	}
	return byKind, nil
}

// compare returns those objects of one kind whose revision the cluster does not have.
func (c *cluster) compare(ctx context.Context, objects []object) (changed []object, err error) {
	first := objects[0]
	namespace := first.Metadata.Namespace
	if namespace != objects[len(objects)-1].Metadata.Namespace {
		namespace = ""
	}
	reply, err := c.send(ctx, http.MethodGet, first.collection(namespace)+"?labelSelector=run%3D"+first.Metadata.Labels.Run, nil)
	if err != nil {
		return nil, err
	}
	var list struct{ Items []object }
	if err := json.Unmarshal(reply, &list); err != nil {
		return nil, err
	}
	live := map[[2]string]string{}
	for _, o := range list.Items {
		live[[2]string{o.Metadata.Namespace, o.Metadata.Name}] = o.Metadata.Labels.Revision
	}
	for _, o := range objects {
		if live[[2]string{o.Metadata.Namespace, o.Metadata.Name}] != o.Metadata.Labels.Revision {
			changed = append(changed, o)
		}
	}
	return changed, nil
}

func (c *cluster) apply(ctx context.Context, query string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for _, o := range c.changed {
		group.Go(func() error {
			_, err := c.send(ctx, http.MethodPatch, o.collection(o.Metadata.Namespace)+"/"+o.Metadata.Name+"?fieldManager=floor&force=true&fieldValidation=Ignore"+query, o.body)
			return err
		})
	}
	return group.Wait()
}

func (c *cluster) send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.host+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/apply-patch+yaml")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s", method, path, reply)
	}
	return reply, err
}
