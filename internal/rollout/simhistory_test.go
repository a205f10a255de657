package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"fairway.dev/fairway/internal/fleet"
	"fairway.dev/fairway/internal/rollout"
)

var (
	channelNames = []string{fleet.Rapid, fleet.Stable}
	waveLabels   = []map[string]string{{"wave": "first"}, {"wave": "second"}, {"wave": "other"}}
)

// simulate runs one history: things happen at random, then the faults stop and an operator clears every gate.
func simulate(seed uint64, size int, f fault) *sim {
	s := newSim(seed, size, f)
	s.newVersion()
	for range 14 {
		s.runUntil(s.now.Add(time.Duration(s.IntN(3)*s.IntN(6)) * time.Second))
		if s.broken != nil {
			return s
		}
		s.happen()
		s.plan()
	}
	s.calm = true
	for cluster := range s.down {
		s.setDown(cluster, false)
	}
	for _, site := range s.sites {
		if site.Needs != nil {
			s.change(site).Needs = nil
		}
	}
	s.plan()
	for round := 0; s.broken == nil && s.clearGates(round); round++ {
		s.runUntil(s.now.Add(10 * time.Second))
	}
	s.auditEnd()
	return s
}

func newSim(seed uint64, size int, f fault) *sim {
	s := &sim{
		Rand: rand.New(rand.NewPCG(seed, 1)), fault: f,
		byName: map[string]*site{}, channels: map[string]*fleet.Channel{}, versions: map[string]*simVersion{}, down: map[string]bool{},
		db:      database{installations: map[string]fleet.InstallationState{}, steps: map[int64]fleet.Step{}, outages: map[string]fleet.Outage{}},
		auditor: auditor{seen: map[string]int{}, withdrawn: map[offer]bool{}, offered: map[offer]bool{}, succeeded: map[offer]time.Time{}},
	}
	s.now = time.Date(2030, 1, 1, 0, 0, s.IntN(240), 0, time.UTC)
	for range size {
		s.addSite(max(3, size/50))
	}
	s.now = s.now.Add(time.Second)
	for _, name := range channelNames {
		s.channels[name] = &fleet.Channel{Spec: fleet.ChannelSpec{Strategy: s.strategy()}}
	}
	if s.chance(2) {
		s.channels[fleet.Stable].Spec.Promotion = &fleet.Promotion{From: fleet.Rapid, Soak: seconds(s.IntN(3) * 4), Automatic: !s.chance(4)}
	}
	return s
}

func (s *sim) chance(oneIn int) bool { return s.IntN(oneIn) == 0 }

func pick[T any](s *sim, from []T) T { return from[s.IntN(len(from))] }

func seconds(n int) fleet.Duration { return fleet.Duration(time.Duration(n) * time.Second) }

func (s *sim) addSite(clusters int) {
	site := &site{belongs: true, disturbed: s.now, Member: rollout.Member{
		Environment: "env-" + strconv.Itoa(10000+len(s.sites)), Channel: pick(s, channelNames), Labels: pick(s, waveLabels),
		Place: fleet.Place{Cluster: "cluster-" + strconv.Itoa(s.IntN(clusters))}, Manual: s.chance(10),
	}}
	site.Inputs = inputsOf(site.Labels, nil)
	s.sites, s.byName[site.Environment], s.planner = append(s.sites, site), site, nil
}

func (s *sim) strategy() fleet.Strategy {
	strategy := fleet.Strategy{MaxConcurrent: &fleet.Amount{Value: pick(s, []int{25, 50, 100}), Percent: true}}
	if len(s.sites) < 100 && s.chance(2) {
		strategy.MaxConcurrent = &fleet.Amount{Value: 1 + s.IntN(3)}
	}
	if s.chance(4) {
		strategy.MaxFailures.Value = 1
	}
	if s.chance(4) {
		strategy.OnFailure = fleet.Halt
	}
	for _, labels := range waveLabels[:s.IntN(3)] {
		strategy.Waves = append(strategy.Waves, fleet.Wave{
			Name: labels["wave"], Selector: &fleet.Selector{MatchLabels: labels}, Soak: seconds(s.IntN(2) * 2), Approval: s.chance(4),
		})
	}
	if s.chance(4) {
		strategy.Checks = []fleet.Check{{Name: "errors"}}
	}
	if s.chance(5) {
		// Every fourth minute, on a clock that may be half an hour out of step with UTC.
		window := fleet.Window{Kind: pick(s, []fleet.WindowKind{fleet.Allow, fleet.Deny}), Schedule: "*/4 * * * *", Duration: seconds(120)}
		if s.chance(8) {
			window.TimeZone = "Asia/Kolkata"
		}
		strategy.Windows = []fleet.Window{window}
	}
	return strategy
}

// runUntil lets steps end and timers fire. Nothing else makes the planner plan, so a timer that it forgets leaves it stuck.
func (s *sim) runUntil(limit time.Time) {
	for rounds := 0; s.broken == nil; rounds++ {
		next := s.wake
		for _, f := range s.flights {
			if next.IsZero() || f.ends.Before(next) {
				next = f.ends
			}
		}
		if next.IsZero() || next.After(limit) {
			break
		}
		s.require(rounds < 10_000, ruleExplains, "it goes round in circles")
		s.now = next
		s.land()
		s.plan()
	}
	s.now = limit
}

// change returns a site whose configuration is about to change.
func (s *sim) change(site *site) *site {
	site.disturbed, s.planner = s.now, nil
	return site
}

func (s *sim) setDown(cluster string, down bool) {
	for _, site := range s.sites {
		if site.Place.Cluster == cluster {
			s.change(site)
		}
	}
	if s.down[cluster] = down; !down {
		delete(s.db.outages, cluster)
	}
}

func (s *sim) order() rollout.Order {
	order := rollout.Order{By: "someone", At: s.now}
	if s.chance(12) {
		order.Skip = fleet.Skip{Gates: []fleet.Gate{pick(s, []fleet.Gate{fleet.GateWindow, fleet.GateSoak, fleet.GateApproval})}, Reason: "hotfix"}
	}
	return order
}

func (s *sim) newVersion() {
	name, v := fmt.Sprintf("v%d", len(s.names)+1), &simVersion{every: 1 + s.IntN(3)}
	if v.CreatedAt = s.now.Add(time.Duration(len(s.names))); s.chance(2) && len(s.names) > 0 {
		v.flaw = flaw(1 + s.IntN(int(hasNoData)))
	}
	s.versions[name], s.names, s.planner = v, append(s.names, name), nil
	s.release(fleet.ReleaseRequest{Cause: fleet.CausePublished, Channel: fleet.Rapid, Version: name})
	if s.chance(2) {
		s.release(fleet.ReleaseRequest{Cause: fleet.CausePublished, Channel: fleet.Stable, Version: name})
	}
	s.plan()
}

func (s *sim) release(request fleet.ReleaseRequest) {
	order := s.order()
	if number, err := s.load().Release(request, order); err == nil {
		s.log(number).skip(order)
	}
}

// happen makes one thing happen.
func (s *sim) happen() {
	site, channel, version := pick(s, s.sites), pick(s, channelNames), pick(s, s.names)
	switch n := s.IntN(40); {
	case n < 7:
		s.newVersion()
	case n < 10:
		s.release(fleet.ReleaseRequest{Cause: fleet.CausePromoted, Channel: fleet.Stable})
	case n < 12:
		s.release(fleet.ReleaseRequest{Cause: fleet.CauseRollback, Channel: channel})
	case n < 16:
		s.steer(fleet.RolloutRequest{Action: fleet.RolloutApprove, Channel: channel}, rollout.Order{By: "someone", At: s.now})
	case n < 20:
		action := pick(s, []fleet.RolloutAction{fleet.RolloutPause, fleet.RolloutPause, fleet.RolloutResume, fleet.RolloutAbort})
		s.steer(fleet.RolloutRequest{Action: action, Channel: channel}, rollout.Order{By: "someone", At: s.now})
	case n < 21:
		old, order := pick(s, s.db.rollouts), s.order()
		if number, err := s.load().Retry(old, s.db.targetsOf(old.Number), fleet.RolloutRequest{}, order); err == nil {
			s.log(number).skip(order)
			delete(s.withdrawn, offer{old.Channel, old.Version})
		}
	case n < 25:
		s.setDown(site.Place.Cluster, !s.down[site.Place.Cluster])
	case n < 27: // the server is killed
		for _, f := range s.flights {
			f.ends, f.dead = s.now.Add(3*time.Second), pick(s, []fleet.StepResult{fleet.StepLost, fleet.StepUnclaimed})
		}
		s.planner = nil
	case n < 28:
		s.versions[version].Rejected, s.planner = true, nil
	case n < 29:
		changed := *s.channels[channel]
		changed.Spec.Strategy = s.strategy()
		s.channels[channel], s.planner = &changed, nil
	case n < 31:
		s.addSite(3)
	case n < 33 && site.belongs:
		s.deploy(site, pick(s, []string{"", version}))
	default:
		s.reconfigure(s.change(site), version)
	}
}

func (s *sim) reconfigure(site *site, version string) {
	switch s.IntN(9) {
	case 0:
		site.Labels = pick(s, waveLabels)
	case 1, 2:
		site.Vars = map[string]string{"domain": s.now.Format(time.TimeOnly)}
	case 3:
		site.Channel = pick(s, channelNames)
	case 4:
		site.Suspended = !site.Suspended
	case 5:
		site.Pin = pick(s, []string{"", version, site.running().version})
	case 6:
		site.Needs = pick(s, [][]string{nil, {"database"}, {"database"}})
	case 7:
		site.belongs = !site.belongs
	case 8:
		if site.Suspended || slices.ContainsFunc(s.flights, func(f *flight) bool { return f.Environment == site.Environment }) {
			return
		}
		site.belongs = false
		_, err := s.load().Uninstall([]string{site.Environment}, false, s.order())
		s.require(err == nil, ruleExplains, "an uninstall was refused: %v", err)
	}
	site.Inputs = inputsOf(site.Labels, site.Vars)
}

func (s *sim) deploy(site *site, version string) {
	order := s.order()
	numbers, err := s.load().Deploy([]string{site.Environment}, fleet.DeployRequest{Version: version}, order)
	if err == nil {
		s.log(numbers[0]).skip(order)
		site.asked, site.disturbed = true, s.now
	}
}

func (s *sim) steer(request fleet.RolloutRequest, order rollout.Order) {
	number, err := s.load().Steer(request, order)
	if err != nil {
		return
	}
	log := s.log(number)
	switch log.skip(order); request.Action {
	case fleet.RolloutApprove:
		log.approvals++
	case fleet.RolloutPause:
		log.paused = true
	case fleet.RolloutResume:
		log.paused = false
	}
}

// clearGates does what each rollout's Next says, as far as a gate needs a person, and reports whether anything is still going on.
func (s *sim) clearGates(round int) bool {
	busy := len(s.flights) > 0 || !s.wake.IsZero()
	for _, r := range slices.Clone(s.db.rollouts) {
		if r.State.Ended() {
			continue
		}
		s.require(round < 100, ruleConverges, "rollout %d is still %s: %s", r.Number, r.State, r.Reason)
		request, order := fleet.RolloutRequest{Action: fleet.RolloutResume, Number: r.Number}, rollout.Order{By: "someone", At: s.now}
		switch busy = true; {
		case r.Gate == fleet.GateApproval:
			request.Action = fleet.RolloutApprove
		case r.Gate == fleet.GateProof:
			order.Skip = fleet.Skip{Gates: []fleet.Gate{fleet.GateSoak}, Reason: "nothing can try it"}
		case r.State != fleet.Paused:
			continue
		}
		s.steer(request, order)
		s.plan()
	}
	return busy
}
