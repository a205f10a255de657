package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"fairway.dev/fairway/apply"
	"fairway.dev/fairway/internal/spell"
)

// A target is a set on the cluster of one kubeconfig context.
type target struct {
	context string
	config  *rest.Config
	cluster *apply.Cluster
	set     apply.Set
}

// targetFlags choose the clusters of a direct command, as kubectl's flags do.
type targetFlags struct {
	kubeconfig      string
	contexts        []string
	namespace       string
	recordNamespace string
	user            string
	groups          []string
}

// registerClusters adds the flags of a command that names no set.
func (f *targetFlags) registerClusters(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, or ~/.kube/config)")
	flags.StringArrayVar(&f.contexts, "context", nil, "kubeconfig context; repeat it for several clusters (default: the current one)")
	flags.StringVar(&f.user, "as", "", "`user` to impersonate")
	flags.StringArrayVar(&f.groups, "as-group", nil, "`group` to impersonate; repeats")
	_ = cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, err := f.loader("").RawConfig()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}

func (f *targetFlags) register(cmd *cobra.Command) {
	f.registerClusters(cmd)
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "the set's namespace (default: the context's)")
	cmd.Flags().StringVar(&f.recordNamespace, "record-namespace", "", "`namespace` that holds the set's record (default: the set's)")
}

func (f *targetFlags) loader(context string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.kubeconfig, nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context}
	overrides.Context.Namespace = f.namespace
	overrides.AuthInfo.Impersonate, overrides.AuthInfo.ImpersonateGroups = f.user, f.groups
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// targets returns the named set on every chosen context. It sends no request.
func (f *targetFlags) targets(name string) ([]target, error) {
	contexts := f.contexts
	if len(contexts) == 0 {
		contexts = []string{""}
	}
	var targets []target
	var faults []error
	for _, context := range contexts {
		t, err := f.target(context, name)
		twin := slices.IndexFunc(targets, func(other target) bool { return err == nil && other.config.Host == t.config.Host && other.set == t.set })
		switch {
		case err != nil:
			faults = append(faults, err)
		case twin < 0:
			targets = append(targets, t)
		case targets[twin].context != t.context:
			faults = append(faults, fmt.Errorf("contexts %s and %s lead to the same cluster and namespace; name only one of them", targets[twin].context, t.context))
		}
	}
	return targets, exitRefused.because(errors.Join(faults...))
}

func (f *targetFlags) target(context, name string) (target, error) {
	loader := f.loader(context)
	raw, err := loader.RawConfig()
	if err != nil {
		return target{}, fmt.Errorf("reading the kubeconfig: %w; check --kubeconfig and $KUBECONFIG", err)
	}
	files := cmp.Or(f.kubeconfig, strings.Join(loader.ConfigAccess().GetLoadingPrecedence(), ", "))
	context = cmp.Or(context, raw.CurrentContext)
	known := slices.Sorted(maps.Keys(raw.Contexts))
	if context != "" && raw.Contexts[context] == nil {
		return target{}, fmt.Errorf("%s: no context %q; %s", files, context, suggestContext(context, known))
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return target{}, fmt.Errorf("%s: no current context; %s", files, suggestContext("", known))
	}
	if err != nil {
		return target{}, fmt.Errorf("%s: context %s: %w", files, context, err)
	}
	t := target{context: cmp.Or(context, "in-cluster"), config: config, set: apply.Set{Name: name, RecordNamespace: f.recordNamespace}}
	if t.set.Namespace, _, err = loader.Namespace(); err == nil {
		t.cluster, err = apply.Connect(t.context, config)
	}
	if err != nil {
		return target{}, fmt.Errorf("%s: context %s: %w", files, context, err)
	}
	return t, nil
}

func suggestContext(wrong string, known []string) string {
	if len(known) == 0 {
		return "name a kubeconfig that has one, with --kubeconfig or $KUBECONFIG"
	}
	if near, ok := spell.Nearest(wrong, known); ok && wrong != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "choose with --context: " + strings.Join(known, ", ")
}

// onEach calls f for all targets at once, and returns what each gave, in their order.
func onEach[T any](ctx context.Context, targets []target, f func(context.Context, target) (T, error)) ([]T, []error) {
	results, errs := make([]T, len(targets)), make([]error, len(targets))
	var calls sync.WaitGroup
	for i, t := range targets {
		calls.Go(func() { results[i], errs[i] = f(ctx, t) })
	}
	calls.Wait()
	return results, errs
}

// refusals joins the errors of onEach into one that exits as refused. Each line names the contexts
// that it comes from, except for a fault in the objects that all of them found.
func refusals(targets []target, errs []error) error {
	var lines []string
	from := map[string][]string{}
	inInput := map[string]bool{}
	for i, err := range errs {
		if err == nil {
			continue
		}
		texts := []string{err.Error()}
		if refusal, ok := errors.AsType[*apply.Refusal](err); ok {
			texts = nil
			for _, fault := range refusal.Faults {
				texts = append(texts, fault.String())
				inInput[fault.String()] = fault.Source.File != ""
			}
		}
		for _, text := range texts {
			if from[text] == nil {
				lines = append(lines, text)
			}
			from[text] = append(from[text], targets[i].context)
		}
	}
	faults := make([]error, len(lines))
	for i, line := range lines {
		if !inInput[line] || len(from[line]) < len(targets) {
			line = strings.Join(from[line], ", ") + ": " + line
		}
		faults[i] = errors.New(line)
	}
	return exitRefused.because(errors.Join(faults...))
}

// contextColumn puts the context before a table's cells, when there is more than one to tell apart.
func contextColumn(targets []target, context string, cells ...string) []string {
	if len(targets) == 1 {
		return cells
	}
	return append([]string{context}, cells...)
}

// answered keeps the results of onEach that came without an error, so that one cluster that is down
// does not hide the others.
func answered[T any](results []T, errs []error) []T {
	kept := []T{}
	for i, result := range results {
		if errs[i] == nil {
			kept = append(kept, result)
		}
	}
	return kept
}
