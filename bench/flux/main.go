// Command flux applies a file with Flux's ssa library, as its kustomize-controller does by default:
// four checks at a time, and no wait for readiness.
package main

import (
	"context"
	"log"
	"os"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const concurrency = 4

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: flux FILE")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	cluster, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	objects, err := utils.ReadObjects(file)
	if err != nil {
		return err
	}
	if err := normalize.UnstructuredList(objects); err != nil {
		return err
	}
	manager := ssa.NewResourceManager(cluster, nil, ssa.Owner{Field: "flux", Group: "toolkit.fluxcd.io"})
	manager.SetConcurrency(concurrency)
	_, err = manager.ApplyAllStaged(ctx, objects, ssa.DefaultApplyOptions())
	return err
}
