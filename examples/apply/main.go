// Command apply applies manifests as a set, and prints the events: apply NAMESPACE SET FILE...
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"fairway.dev/fairway/apply"
	"fairway.dev/fairway/manifest"
)

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: apply NAMESPACE SET FILE...")
	}
	ctx := context.Background()
	objects := must(manifest.ReadFiles(ctx, os.Args[3:], manifest.ReadOptions{}))
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	cluster := must(apply.Connect("example", config))
	result := must(cluster.Apply(ctx, apply.Set{Namespace: os.Args[1], Name: os.Args[2]}, objects, apply.Options{
		Events: func(e apply.Event) { fmt.Println(e.Stage, e.Object, e.Outcome, e.Message) },
	}))
	fmt.Println("revision", result.Revision)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
