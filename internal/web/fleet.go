package web

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"

	"fairway.dev/fairway/internal/fleet"
)

// gridColumns is how many environments the grid shows at once. Each row's bar sums up all of them.
const gridColumns = 16

// needsAttention is the state filter for every condition that needs a person.
const needsAttention = "Needs attention"

// A fleetFilter is the query of the fleet page.
type fleetFilter struct {
	search, label, channel, state string
	page                          int
}

func (f fleetFilter) url() string {
	number := ""
	if f.page > 0 {
		number = strconv.Itoa(f.page + 1)
	}
	return withQuery("/", "q", f.search, "label", f.label, "channel", f.channel, "state", f.state, "page", number)
}

func (f fleetFilter) onPage(page int) fleetFilter { f.page = page; return f }

func (f fleetFilter) inState(state string) fleetFilter { f.state, f.page = state, 0; return f }

func (f fleetFilter) narrows() bool { return f.onPage(0) != fleetFilter{} }

// A fleetState is all that the fleet page is made from.
type fleetState struct {
	applications  []fleet.ApplicationSummary
	environments  []fleet.EnvironmentSummary
	channels      []fleet.ChannelSummary
	installations []fleet.InstallationStatus
	// rollouts are those in progress, and then the recent ones, newest first.
	rollouts []fleet.Rollout
}

func (s *Site) fleetPage(v *visit) (p page, err error) {
	ctx := v.Context()
	var state fleetState
	if state.applications, err = s.catalog.Applications(ctx); err != nil {
		return p, err
	}
	if state.environments, err = s.catalog.Environments(ctx); err != nil {
		return p, err
	}
	if state.channels, err = s.catalog.Channels(ctx); err != nil {
		return p, err
	}
	if state.installations, err = s.catalog.Installations(ctx, ""); err != nil {
		return p, err
	}
	if state.rollouts, err = s.openThenRecent(v, fleet.RolloutQuery{}); err != nil {
		return p, err
	}
	number, _ := strconv.Atoi(v.field("page")) // anything else is the first
	filter := fleetFilter{v.field("q"), v.field("label"), v.field("channel"), v.field("state"), max(number-1, 0)}
	return page{"Fleet", fleetView(v, state, gridOf(state, filter)), stored}, nil
}

// A grid is the installations that pass a filter, as applications against environments.
type grid struct {
	filter fleetFilter
	// problem says why the filter cannot be used.
	problem string
	rows    []*gridRow
	// columns are one page of total.
	columns []*gridColumn
	total   int
	// counts are of the installations that pass every filter but the state.
	counts map[mark]int
}

type gridRow struct {
	application string
	cells       map[string]*fleet.InstallationStatus
	tones       map[tone]int
	versions    map[string]bool
	urgency     int
}

type gridColumn struct {
	*fleet.EnvironmentSummary
	urgency int
}

// urgencyOf is 0 for whatever needs nobody, so that the rest keep their order while a rollout passes.
func urgencyOf(m mark) int { return map[tone]int{bad: 2, caution: 1}[m.tone] }

func gridOf(state fleetState, filter fleetFilter) grid {
	g := grid{filter: filter, counts: map[mark]int{}}
	inScope, err := scopeOf(state, filter)
	if err != nil {
		g.problem = err.Error()
		return g
	}
	environments := map[string]*fleet.EnvironmentSummary{}
	for i := range state.environments {
		environments[state.environments[i].Name] = &state.environments[i]
	}
	rows, columns := map[string]*gridRow{}, map[string]*gridColumn{}
	row := func(name string) *gridRow {
		if rows[name] == nil {
			rows[name] = &gridRow{application: name, cells: map[string]*fleet.InstallationStatus{}, tones: map[tone]int{}, versions: map[string]bool{}}
		}
		return rows[name]
	}
	column := func(name string) *gridColumn {
		if columns[name] == nil {
			columns[name] = &gridColumn{EnvironmentSummary: cmp.Or(environments[name], &fleet.EnvironmentSummary{Name: name})}
		}
		return columns[name]
	}
	if !filter.narrows() {
		for _, app := range state.applications {
			row(app.Name)
		}
		for name := range environments {
			column(name)
		}
	}
	for i := range state.installations {
		s := &state.installations[i]
		if !inScope(s) {
			continue
		}
		m := installationMark(s)
		g.counts[m]++
		if filter.state == "" || filter.state == m.label || filter.state == needsAttention && m.needsPerson() {
			r, c := row(s.Application), column(s.Environment)
			r.add(s, m)
			c.urgency = max(c.urgency, urgencyOf(m))
		}
	}
	g.arrange(rows, columns)
	return g
}

func (r *gridRow) add(s *fleet.InstallationStatus, m mark) {
	r.cells[s.Environment], r.urgency = s, max(r.urgency, urgencyOf(m))
	r.tones[m.tone]++
	if s.Version != "" {
		r.versions[s.Version] = true
	}
}

// arrange puts what needs a person first. Columns that fit on one page keep their places, by channel and name.
func (g *grid) arrange(rows map[string]*gridRow, columns map[string]*gridColumn) {
	g.rows = slices.SortedFunc(maps.Values(rows), func(a, b *gridRow) int {
		return cmp.Or(b.urgency-a.urgency, cmp.Compare(a.application, b.application))
	})
	all := slices.SortedFunc(maps.Values(columns), func(a, b *gridColumn) int {
		return cmp.Or(cmp.Compare(a.Channel, b.Channel), cmp.Compare(a.Name, b.Name))
	})
	if len(all) > gridColumns {
		slices.SortStableFunc(all, func(a, b *gridColumn) int { return b.urgency - a.urgency })
	}
	g.total, g.filter.page = len(all), min(g.filter.page, max(len(all)-1, 0)/gridColumns)
	g.columns = all[g.first():min(g.first()+gridColumns, len(all))]
}

func (g grid) first() int { return g.filter.page * gridColumns }

// scopeOf returns the test for every filter but the state. A label selector sees an environment's labels and the application's.
func scopeOf(state fleetState, filter fleetFilter) (func(*fleet.InstallationStatus) bool, error) {
	selector, err := labels.Parse(filter.label)
	if err != nil {
		return nil, err
	}
	ofApplication, ofEnvironment := map[string]labels.Set{}, map[string]labels.Set{}
	for _, app := range state.applications {
		ofApplication[app.Name] = app.Labels
	}
	for _, env := range state.environments {
		ofEnvironment[env.Name] = env.Labels
	}
	return func(s *fleet.InstallationStatus) bool {
		return (filter.channel == "" || s.Channel == filter.channel) &&
			(filter.search == "" || matches(filter.search, s.Application, s.Environment, s.Cluster, s.Version)) &&
			(selector.Empty() || selector.Matches(labels.Merge(ofApplication[s.Application], ofEnvironment[s.Environment])))
	}, nil
}

func (r *gridRow) shares() []share {
	shares := make([]share, len(tones))
	for i, t := range tones {
		shares[i] = share{t, r.tones[t]}
	}
	return shares
}

// labelChoices are the labels in use, for the filter to suggest.
func (state fleetState) labelChoices() []string {
	var pairs []string
	for _, env := range state.environments {
		pairs = append(pairs, pairList(env.Labels)...)
	}
	for _, app := range state.applications {
		pairs = append(pairs, pairList(app.Labels)...)
	}
	slices.Sort(pairs)
	return slices.Compact(pairs)
}

func channelNames(channels []fleet.ChannelSummary) []string {
	return namesOf(channels, func(c fleet.ChannelSummary) string { return c.Name })
}

func stateChoices() []string {
	return append([]string{needsAttention}, namesOf(conditions, func(m mark) string { return m.label })...)
}
