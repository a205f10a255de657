package apply_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/tools/clientcmd"

	"fairway.dev/fairway/apply"
	"fairway.dev/fairway/manifest"
)

func ExampleValidate() {
	objects, err := manifest.Parse("db.yaml", []byte(`
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  port: 5432
`))
	if err != nil {
		log.Fatal(err)
	}
	_, err = apply.Validate(objects)
	fmt.Println(err)
	// Output: db.yaml:6: Secret db: stringData.port: must be text; put the value in quotes
}

// Both clusters check the change before either is written, and a failure on one undoes both.
func ExampleRun() {
	ctx := context.Background()
	objects, err := manifest.ReadFiles(ctx, []string{"deploy"}, manifest.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	var plans []*apply.Plan
	for _, name := range []string{"eu", "us"} {
		config, err := clientcmd.BuildConfigFromFlags("", name+".kubeconfig")
		if err != nil {
			log.Fatal(err)
		}
		cluster, err := apply.Connect(name, config)
		if err != nil {
			log.Fatal(err)
		}
		plan, err := cluster.Plan(ctx, apply.Set{Namespace: "shop", Name: "web"}, objects, apply.Options{})
		if err != nil {
			log.Fatal(err)
		}
		plans = append(plans, plan)
	}
	results, _ := apply.Run(ctx, plans...)
	for _, result := range results {
		fmt.Println(result.Cluster, result.Verdict, result.Cause)
	}
}
