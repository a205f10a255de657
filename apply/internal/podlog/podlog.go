// Package podlog reads the logs of all the pods of a set.
package podlog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"fairway.dev/fairway/apply/internal/kube"
	"fairway.dev/fairway/apply/internal/workload"
)

const (
	// stallTimeout ends the reading of a finite log whose node has stopped answering.
	stallTimeout = 10 * time.Second
	// A longer line comes in pieces.
	maxLineBytes = 64 << 10
)

// A Container is the source of a log.
type Container struct{ Namespace, Pod, Name string }

// A Line is a line of a container's log or, as a Notice, the reason why there is none.
type Line struct {
	Container
	Time   time.Time
	Text   string
	Notice bool
}

// A Reader reads the logs of the pods that Members has.
type Reader struct {
	Client  *kube.Client
	Members *Members
	// Since and Tail limit each container's log, unless they are zero and nil.
	Since time.Duration
	Tail  *int
	// Emit receives one line at a time.
	Emit func(Line)

	emitting sync.Mutex
}

// Read gives the logs as they are, one container after another, and returns how many pods it found.
func (r *Reader) Read(ctx context.Context, previous bool) (pods int, err error) {
	for _, namespace := range r.Members.Namespaces {
		list, err := r.Client.List(ctx, kube.Ref{Resource: workload.Pods, Namespace: namespace}, "")
		if err != nil {
			return pods, err
		}
		for _, obj := range list {
			pod, err := r.member(ctx, obj)
			if err != nil {
				return pods, err
			}
			if pod != nil {
				pods++
				r.readPod(ctx, pod, previous)
			}
		}
	}
	return pods, context.Cause(ctx)
}

// member returns nil for a pod that is not the set's.
func (r *Reader) member(ctx context.Context, obj *unstructured.Unstructured) (*corev1.Pod, error) {
	if ours, err := r.Members.has(ctx, r.Client, obj); err != nil || !ours {
		return nil, err
	}
	var pod corev1.Pod
	return &pod, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &pod)
}

func (r *Reader) readPod(ctx context.Context, pod *corev1.Pod, previous bool) {
	if len(statuses(pod)) == 0 && !previous {
		r.notice(Container{Namespace: pod.Namespace, Pod: pod.Name}, "it has not started")
	}
	for _, status := range statuses(pod) {
		c := Container{Namespace: pod.Namespace, Pod: pod.Name, Name: status.Name}
		switch {
		case ctx.Err() != nil, previous && status.LastTerminationState.Terminated == nil:
		case !hasRun(status):
			r.notice(c, notStarted(status))
		default:
			query := r.limits()
			query.Set("previous", strconv.FormatBool(previous))
			if err := r.readFinite(ctx, c, query); err != nil && ctx.Err() == nil {
				r.notice(c, "its log could not be read: "+err.Error())
			}
		}
	}
}

func (r *Reader) readFinite(ctx context.Context, c Container, query url.Values) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("no answer in %s", stallTimeout)) })
	defer stall.Stop()
	err := r.stream(ctx, c, query, func(line Line) {
		stall.Stop() // A slow reader, such as a pager, is not the node's fault.
		r.emit(line)
		stall.Reset(stallTimeout)
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (r *Reader) limits() url.Values {
	query := url.Values{}
	if r.Since > 0 {
		query.Set("sinceSeconds", fmt.Sprint(int64(math.Ceil(r.Since.Seconds()))))
	}
	if r.Tail != nil {
		query.Set("tailLines", strconv.Itoa(*r.Tail))
	}
	return query
}

func (r *Reader) stream(ctx context.Context, c Container, query url.Values, take func(Line)) error {
	query.Set("container", c.Name)
	query.Set("timestamps", "true")
	body, err := r.Client.PodLogs(ctx, c.Namespace, c.Pod, query)
	if err != nil {
		return err
	}
	defer body.Close()
	line := Line{Container: c}
	for lines := bufio.NewReaderSize(body, maxLineBytes); ; {
		raw, _, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line.Text = string(raw)
		stamp, text, _ := strings.Cut(line.Text, " ")
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
			line.Time, line.Text = at, text
		}
		take(line)
	}
}

func (r *Reader) emit(line Line) {
	r.emitting.Lock()
	defer r.emitting.Unlock()
	r.Emit(line)
}

func (r *Reader) notice(c Container, text string) {
	r.emit(Line{Container: c, Time: time.Now(), Text: text, Notice: true})
}

func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func hasRun(status corev1.ContainerStatus) bool {
	return status.State.Running != nil || status.State.Terminated != nil || status.LastTerminationState.Terminated != nil
}

func notStarted(status corev1.ContainerStatus) string {
	if status.State.Waiting == nil {
		return "it has not started"
	}
	return fmt.Sprintf("it has not started: %s (image %s)", status.State.Waiting.Reason, status.Image)
}
