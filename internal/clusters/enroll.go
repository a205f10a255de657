package clusters

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"fairway.dev/fairway/apply"
	"fairway.dev/fairway/internal/fleet"
)

// This file runs on the user's machine, with the user's kubeconfig.

const (
	accountName   = "fairway"
	tokenSecret   = "fairway-token"
	enrollTimeout = 30 * time.Second
)

// Describe returns the address and TLS settings of a kubeconfig's context, with the files that it names read in.
func Describe(config *rest.Config) (fleet.ClusterSpec, error) {
	config = rest.CopyConfig(config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return fleet.ClusterSpec{}, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return fleet.ClusterSpec{}, err
	}
	spec := fleet.ClusterSpec{
		Server:                server.String(),
		CertificateAuthority:  string(config.CAData),
		TLSServerName:         config.ServerName,
		InsecureSkipTLSVerify: config.Insecure,
	}
	if config.Proxy != nil {
		// A kubeconfig's proxy is one URL, whatever the request.
		if proxy, err := config.Proxy(nil); err == nil && proxy != nil {
			spec.ProxyURL = proxy.String()
		}
	}
	return spec, nil
}

// OwnCredential returns what a kubeconfig's context signs in with, with the files that it names read in.
func OwnCredential(config *rest.Config) (fleet.CredentialSpec, error) {
	if config.AuthProvider != nil || config.Impersonate.UserName != "" {
		return fleet.CredentialSpec{}, fleet.Errorf(fleet.ErrInvalid, "the context uses an auth-provider or impersonation, which the server cannot; leave out --keep-credentials")
	}
	config = rest.CopyConfig(config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return fleet.CredentialSpec{}, err
	}
	spec := fleet.CredentialSpec{
		Username:          config.Username,
		Password:          fleet.Secret{Value: config.Password},
		Token:             fleet.Secret{Value: strings.TrimSpace(config.BearerToken)},
		ClientCertificate: fleet.Secret{Value: string(config.CertData)},
		ClientKey:         fleet.Secret{Value: string(config.KeyData)},
	}
	if config.BearerTokenFile != "" {
		token, err := os.ReadFile(config.BearerTokenFile)
		if err != nil {
			return spec, err
		}
		spec.Token.Value = strings.TrimSpace(string(token))
	}
	if exec := config.ExecProvider; exec != nil {
		spec.Exec = &fleet.Exec{APIVersion: exec.APIVersion, Command: exec.Command, Args: exec.Args, ProvideClusterInfo: exec.ProvideClusterInfo}
		for _, env := range exec.Env {
			spec.Exec.Env = append(spec.Exec.Env, fleet.ExecEnv{Name: env.Name, Secret: fleet.Secret{Value: env.Value}})
		}
	}
	return spec, nil
}

// Enroll gives the server a ServiceAccount of its own in a cluster, and returns its token. What
// exists already is left as it is, so a binding that someone has narrowed stays narrow.
func Enroll(ctx context.Context, config *rest.Config) (fleet.CredentialSpec, error) {
	ctx, cancel := context.WithTimeout(ctx, enrollTimeout)
	defer cancel()
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return fleet.CredentialSpec{}, err
	}
	for _, object := range accountObjects() {
		resource := object.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(object.GetKind()) + "s")
		if err := ensure(ctx, client.Resource(resource).Namespace(object.GetNamespace()), object); err != nil {
			return fleet.CredentialSpec{}, fleet.Errorf(fleet.ErrForbidden, "cannot create %s %s for the server: %v; use a context that may, or --keep-credentials", object.GetKind(), object.GetName(), err)
		}
	}
	token, err := awaitToken(ctx, client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).Namespace(apply.FleetNamespace))
	return fleet.CredentialSpec{Token: fleet.Secret{Value: token}}, err
}

func ensure(ctx context.Context, resource dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	if _, err := resource.Get(ctx, object.GetName(), metav1.GetOptions{}); err == nil {
		return nil
	}
	_, err := resource.Create(ctx, object, metav1.CreateOptions{FieldManager: "fairway-cluster-add"})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func awaitToken(ctx context.Context, secrets dynamic.ResourceInterface) (string, error) {
	var token []byte
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		secret, err := secrets.Get(ctx, tokenSecret, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		encoded, _, _ := unstructured.NestedString(secret.Object, "data", "token")
		token, err = base64.StdEncoding.DecodeString(encoded)
		return len(token) > 0, err
	})
	if err != nil {
		return "", fmt.Errorf("waiting for the cluster to put a token in Secret %s/%s: %w", apply.FleetNamespace, tokenSecret, err)
	}
	return string(token), nil
}

func accountObjects() []*unstructured.Unstructured {
	object := func(apiVersion, kind, namespace, name string, fields map[string]any) *unstructured.Unstructured {
		u := &unstructured.Unstructured{Object: fields}
		u.SetAPIVersion(apiVersion)
		u.SetKind(kind)
		u.SetNamespace(namespace)
		u.SetName(name)
		return u
	}
	token := object("v1", "Secret", apply.FleetNamespace, tokenSecret, map[string]any{"type": "kubernetes.io/service-account-token"})
	token.SetAnnotations(map[string]string{"kubernetes.io/service-account.name": accountName})
	return []*unstructured.Unstructured{
		object("v1", "Namespace", "", apply.FleetNamespace, nil),
		object("v1", "ServiceAccount", apply.FleetNamespace, accountName, nil),
		object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", "fairway-system:fairway", map[string]any{
			"roleRef":  map[string]any{"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
			"subjects": []any{map[string]any{"kind": "ServiceAccount", "namespace": apply.FleetNamespace, "name": accountName}},
		}),
		token,
	}
}
