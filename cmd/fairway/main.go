// Command fairway releases applications to fleets of Kubernetes clusters.
package main

import (
	"os"

	"fairway.dev/fairway/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
