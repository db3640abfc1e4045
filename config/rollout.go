package config

import "time"

// Rollout moves a pool's traffic to new backends step by step, and back if they are worse.
type Rollout struct {
	// Backends are the new release.
	Backends []Backend `toml:"backends"`
	// Steps are the rising percentages of traffic that the new backends get; [100] is blue-green.
	Steps []int `toml:"steps" default:"5,25,100"`
	// StepTime is the least time that a step lasts.
	StepTime time.Duration `toml:"step_time" default:"30s"`
	// MinRequests is how many requests the new backends must answer in a step before it ends.
	MinRequests int `toml:"min_requests" default:"50" min:"1"`
}
