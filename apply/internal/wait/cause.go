package wait

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// class says how a cause is weighed.
type class int

const (
	blocked  class = iota // fails the run once it has outlasted the grace
	badImage              // the same, and nothing else in the set will cure it
	crash                 // the same, and has log lines
	notice                // shown, and left for the kubelet to judge
)

// cause is one reason why one pod, or one object, is not ready.
type cause struct {
	class class
	// text is the same for all pods that share the cause.
	text string
	pod  string
	// subject is what the grace is counted for: in a long rollout some pod is
	// always unready, and that is no fault unless it is the same one.
	subject string
	log     logSource
}

func (c cause) isCrash() bool { return c.class == crash }

// describe gives one line for each cause, however many pods have it.
func describe(causes []cause, separator string) string {
	pods := map[string][]string{}
	for _, c := range causes {
		pods[c.text] = append(pods[c.text], c.pod)
	}
	lines := slices.Sorted(maps.Keys(pods))
	for i, text := range lines {
		names := slices.Compact(slices.Sorted(slices.Values(pods[text])))
		switch {
		case len(names) > 1:
			lines[i] = fmt.Sprintf("pod %s and %d more: %s", names[0], len(names)-1, text)
		case names[0] != "":
			lines[i] = fmt.Sprintf("pod %s: %s", names[0], text)
		}
	}
	return strings.Join(lines, separator)
}

// podCauses reads a pod's trouble from its status and its warning events.
func podCauses(pod *corev1.Pod, events []*corev1.Event, now time.Time) []cause {
	if podCondition(pod, corev1.PodReady) || pod.Status.Phase == corev1.PodSucceeded {
		return nil
	}
	var causes []cause
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c := containerCause(pod, status, events, now); c.text != "" {
			causes = append(causes, c)
		}
	}
	if text := placementCause(pod, events, now); len(causes) == 0 && text != "" {
		causes = []cause{{text: text}}
	}
	for i := range causes {
		causes[i].pod, causes[i].subject = pod.Name, string(pod.UID)
		causes[i].text = strings.Join(strings.Fields(causes[i].text), " ")
	}
	return causes
}

// provisioning is how long a new pod may wait for its claims before that is trouble.
// The volume controller binds some only at its next pass, 15 s later.
const provisioning = 20 * time.Second

// placementCause covers a pod that has not got as far as starting a container.
func placementCause(pod *corev1.Pod, events []*corev1.Event, now time.Time) string {
	if pod.Status.Phase == corev1.PodFailed {
		return "failed: " + cmp.Or(pod.Status.Message, pod.Status.Reason, "no reason given")
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated {
			reason, _, _ := strings.Cut(c.Message, " preemption:")
			if strings.Contains(reason, "unbound immediate PersistentVolumeClaims") && now.Sub(pod.CreationTimestamp.Time) < provisioning {
				return ""
			}
			return "cannot be scheduled: " + strings.TrimSuffix(cmp.Or(reason, c.Reason), ".")
		}
	}
	// Once its sandbox is up, what these events told of has passed.
	if pod.Status.Phase == corev1.PodPending && !podCondition(pod, corev1.PodReadyToStartContainers) {
		if event := latest(events, time.Time{}, "FailedMount", "FailedAttachVolume"); event != nil {
			return "cannot mount a volume: " + event.Message
		}
		if event := latest(events, time.Time{}, "FailedCreatePodSandBox"); event != nil {
			return event.Message
		}
	}
	return ""
}

func containerCause(pod *corev1.Pod, status corev1.ContainerStatus, events []*corev1.Event, now time.Time) cause {
	if status.Ready {
		return cause{}
	}
	spec := corev1.Container{Name: status.Name, Image: status.Image}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == status.Name {
			spec = c
		}
	}
	if waiting := status.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
			return cause{class: badImage, text: fmt.Sprintf("cannot pull %q%s", spec.Image, pullFault(waiting, events))}
		case "CreateContainerConfigError", "CreateContainerError":
			return cause{text: fmt.Sprintf("container %s cannot start: %s", spec.Name, waiting.Message)}
		}
	}
	exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	// An init container that is on its next try has no readiness to show, and may be doing fine.
	retrying := status.State.Running != nil && !podCondition(pod, corev1.PodInitialized) && len(pod.Status.InitContainerStatuses) > 0
	if exit != nil && !retrying && (exit.ExitCode != 0 || status.State.Terminated == nil) {
		return cause{class: crash, text: crashText(spec, exit, events), log: logSource{
			pod:       pod.Name,
			container: spec.Name,
			previous:  status.State.Terminated == nil,
		}}
	}
	if running := status.State.Running; running != nil {
		return probeCause(spec, status, events, now)
	}
	return cause{}
}

// pullFault gives the registry's own words, which come last in a long chain. The
// kubelet alternates between two wordings, and one line should serve for both.
func pullFault(waiting *corev1.ContainerStateWaiting, events []*corev1.Event) string {
	message := waiting.Message
	if !strings.Contains(message, ": ") {
		for _, event := range events {
			if strings.HasPrefix(event.Message, "Failed to pull image") {
				message = event.Message
			}
		}
	}
	if at := strings.LastIndex(message, `": `); at >= 0 {
		message = message[at+len(`": `):]
	} else if strings.HasPrefix(message, "Back-off") {
		return ""
	}
	message = pullPrefix.ReplaceAllString(message, "")
	return ": " + cmp.Or(message, waiting.Reason)
}

var pullPrefix = regexp.MustCompile(`^(ErrImagePull: |rpc error: code = \w+ desc = |\S+[:/@]\S+: )+`)

func crashText(spec corev1.Container, exit *corev1.ContainerStateTerminated, events []*corev1.Event) string {
	if exit.Reason == "OOMKilled" {
		text := fmt.Sprintf("container %s ran out of memory (exit code %d)", spec.Name, exit.ExitCode)
		if limit := spec.Resources.Limits.Memory(); !limit.IsZero() {
			text += fmt.Sprintf("; its limit is %s", limit)
		}
		return text
	}
	text := fmt.Sprintf("container %s crashed with exit code %d", spec.Name, exit.ExitCode)
	if exit.ExitCode == 0 {
		text = fmt.Sprintf("container %s keeps ending, with exit code 0", spec.Name)
	}
	if exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun" {
		return text + ": " + exit.Message
	}
	if probe := failedProbe(spec.Name, events, exit.StartedAt.Time, "Liveness", "Startup"); probe != "" {
		return text + " after its " + probe
	}
	return text
}

func probeCause(spec corev1.Container, status corev1.ContainerStatus, events []*corev1.Event, now time.Time) cause {
	startedAt := status.State.Running.StartedAt.Time
	if status.Started != nil && !*status.Started {
		// A startup probe is meant to fail for a while, and states for how long.
		if probe := failedProbe(spec.Name, events, startedAt, "Startup"); probe != "" {
			return cause{class: notice, text: fmt.Sprintf("container %s: %s", spec.Name, probe)}
		}
		return cause{}
	}
	if probe := failedProbe(spec.Name, events, startedAt, "Readiness", "Liveness"); probe != "" {
		return cause{text: fmt.Sprintf("container %s: %s", spec.Name, probe)}
	}
	// Events can be lost or forbidden. By now the probe has had its chances.
	if p := spec.ReadinessProbe; p != nil && now.Sub(startedAt) > time.Duration(p.InitialDelaySeconds+p.PeriodSeconds*p.FailureThreshold)*time.Second {
		return cause{text: fmt.Sprintf("container %s: readiness probe is not passing", spec.Name)}
	}
	return cause{}
}

// podAddress is what makes one fault read differently for each pod.
var podAddress = regexp.MustCompile(`\b\d{1,3}(\.\d{1,3}){3}:|\[[0-9a-f:]+\]:`)

func failedProbe(container string, events []*corev1.Event, since time.Time, probes ...string) string {
	events = slices.DeleteFunc(slices.Clone(events), func(event *corev1.Event) bool {
		probe, _, _ := strings.Cut(event.Message, " ")
		path := event.InvolvedObject.FieldPath
		return !slices.Contains(probes, probe) || path != "" && !strings.HasSuffix(path, "{"+container+"}")
	})
	event := latest(events, since, "Unhealthy")
	if event == nil {
		return ""
	}
	return strings.ToLower(event.Message[:1]) + podAddress.ReplaceAllString(event.Message[1:], "POD:")
}

// refusedPod matches the wrapping of a refusal, which names a new pod at each try.
var refusedPod = regexp.MustCompile(`^.*?[pP]ods? "[^"]*" is (forbidden|invalid): |^Error creating: `)

func refused(message string) cause {
	return cause{subject: "refused", text: "cannot create pods: " + refusedPod.ReplaceAllString(message, "")}
}

func claimCauses(events []*corev1.Event, since time.Time) []cause {
	event := latest(events, since, "ProvisioningFailed", "FailedBinding", "VolumeMismatch", "VolumeResizeFailed")
	if event == nil {
		return nil
	}
	return []cause{{text: event.Message}}
}

// latest picks the newest event that has one of the reasons and is not older than since.
func latest(events []*corev1.Event, since time.Time, reasons ...string) *corev1.Event {
	var newest *corev1.Event
	for _, event := range events {
		if !slices.Contains(reasons, event.Reason) || lastSeen(event).Before(since) {
			continue
		}
		if newest == nil || cmp.Or(lastSeen(event).Compare(lastSeen(newest)), cmp.Compare(event.Name, newest.Name)) > 0 {
			newest = event
		}
	}
	return newest
}

func lastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.CreationTimestamp.Time
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}
