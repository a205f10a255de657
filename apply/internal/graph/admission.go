package graph

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"fairway.dev/fairway/apply/internal/kinds"
	"fairway.dev/fairway/apply/internal/plan"
	"fairway.dev/fairway/apply/internal/workload"
)

// admission orders what the API server calls out to: webhooks, conversion webhooks and APIServices.
func (o *orderer) admission() {
	for _, it := range o.items {
		switch object := it.Desired.Object; {
		case kinds.IsWebhooks(it.ID):
			for _, webhook := range kinds.Maps(object, "webhooks") {
				o.webhook(it, webhook)
			}
		case kinds.Is(it.ID, kinds.APIService):
			for _, backend := range o.backends(kinds.Map(object, "spec", "service")) {
				o.prefer(o.step(it, Written), o.step(backend, Written))
			}
		case kinds.Is(it.ID, kinds.CRD):
			for _, backend := range o.backends(kinds.Map(object, "spec", "conversion", "webhook", "clientConfig", "service")) {
				for _, instance := range o.items {
					if instance.Definition == it {
						o.prefer(o.step(instance, Written), o.essential(backend))
					}
				}
			}
		}
	}
}

// webhook installs a webhook once its backend's pods exist, and not once they are
// ready: many only get there when they have found it and injected their CA. What
// it admits comes after they are ready, except what the backend itself may need,
// which has to get in before the webhook does.
func (o *orderer) webhook(configuration *plan.Item, webhook map[string]any) {
	install := o.step(configuration, Written)
	backends := o.backends(kinds.Map(webhook, "clientConfig", "service"))
	serving := o.barrier()
	serving.need(install)
	for _, backend := range backends {
		started := o.step(backend, Started)
		started.Essential = true
		o.prefer(install, started)
		serving.need(o.essential(backend))
	}
	early := o.before(serving)
	var admitted, needed []*plan.Item
	for _, it := range o.items {
		switch {
		case it.Hook != nil || early[o.step(it, Written)] || !admits(webhook, it):
		case slices.ContainsFunc(backends, func(backend *plan.Item) bool { return mayNeed(backend, it) }):
			needed = append(needed, it)
		default:
			admitted = append(admitted, it)
		}
	}
	for _, it := range needed {
		o.prefer(install, o.step(it, Written))
	}
	early = o.before(serving)
	for _, it := range admitted {
		if write := o.step(it, Written); !early[write] {
			write.need(serving)
		}
	}
}

// backends returns the set's workloads behind a reference to a Service.
func (o *orderer) backends(reference map[string]any) []*plan.Item {
	service := o.byID[kinds.Named(kinds.Service, kinds.Text(reference, "namespace"), kinds.Text(reference, "name"))]
	if service == nil {
		return nil
	}
	selector := workload.Selector(service.Desired.Unstructured)
	return slices.DeleteFunc(slices.Clone(o.items), func(it *plan.Item) bool {
		if it.ID.Namespace != service.ID.Namespace || it.Hook != nil || !kinds.IsWorkload(it.ID) || kinds.Is(it.ID, kinds.Job, kinds.CronJob) {
			return true
		}
		return !selector.Matches(podLabels(it))
	})
}

func podLabels(it *plan.Item) labels.Set {
	if kinds.Is(it.ID, kinds.Pod) {
		return it.Desired.GetLabels()
	}
	return workload.PodLabels(it.Desired.Unstructured)
}

// admits errs towards yes: it does not look at namespaces or match conditions.
func admits(webhook map[string]any, it *plan.Item) bool {
	matches := func(group, resource string, objectLabels labels.Set) bool {
		if selector := webhook["objectSelector"]; selector != nil && !workload.ParseSelector(selector).Matches(objectLabels) {
			return false
		}
		return slices.ContainsFunc(kinds.Maps(webhook, "rules"), func(rule map[string]any) bool {
			has := func(field, value string) bool {
				return slices.ContainsFunc(kinds.Texts(rule, field), func(entry string) bool {
					return entry == value || entry == "*" || entry == "*/*" || entry == value+"/*"
				})
			}
			return has("apiGroups", group) && has("resources", resource)
		})
	}
	return !kinds.IsWebhooks(it.ID) && matches(it.ID.Group, it.Ref.Resource.Resource, it.Desired.GetLabels()) ||
		kinds.IsWorkload(it.ID) && matches("", "pods", podLabels(it))
}

// mayNeed reports whether a webhook's backend might not get ready without the item.
func mayNeed(backend, it *plan.Item) bool {
	switch {
	case kinds.Contains(it.ID), strings.HasPrefix(it.ID.Group, "rbac."), it.ID.Namespace == "" && isConfiguration(it.ID):
		return true
	case it.ID.Namespace != backend.ID.Namespace:
		return false
	case kinds.IsWorkload(it.ID), kinds.Is(it.ID, kinds.Service):
		return true
	}
	// A custom resource, such as a Certificate, may stand for a Secret that the backend mounts.
	secret := kinds.Named(kinds.Secret, it.ID.Namespace, kinds.Text(it.Desired.Object, "spec", "secretName"))
	uses := kinds.Uses(backend.Desired.Unstructured)
	return slices.Contains(uses, it.ID) || slices.Contains(uses, secret)
}
