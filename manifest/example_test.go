package manifest_test

import (
	"fmt"

	"fairway.dev/fairway/manifest"
)

const web = `apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
spec:
  containers:
    - name: proxy
      image: envoy:1.30
    - name: app
      image: shop:1.4.0
`

func ExampleParse() {
	objects, err := manifest.Parse("shop/web.yaml", []byte(web))
	if err != nil {
		panic(err)
	}
	pod := objects[0]
	fmt.Println(pod.ID(), "is at", pod.Source)
	fmt.Println("its second image is at", pod.Locate("spec.containers[1].image"))
	// Output:
	// Pod shop/web is at shop/web.yaml:1
	// its second image is at shop/web.yaml:11
}

func ExampleParse_faults() {
	_, err := manifest.Parse("web.yaml", []byte(`apiversion: v1
kind: Service
metadata:
  name: web
  labels: {version: 2}
`))
	fmt.Println(err)
	// Output:
	// web.yaml:1: Service web: apiVersion is missing; is "apiversion" a misspelling of it?
	// web.yaml:5: Service web: metadata.labels[version] must be text; quote it
}

func ExamplePath_Set() {
	objects, _ := manifest.Parse("web.yaml", []byte(web))
	image, err := manifest.ParsePath(`$.spec.containers[?(@.name=="app")].image`)
	if err != nil {
		panic(err)
	}
	changed, _ := image.Set(objects[0].Object, "shop:1.4.1")
	fmt.Println(changed, image.Get(objects[0].Object))
	// Output: 1 [shop:1.4.1]
}
