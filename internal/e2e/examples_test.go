package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"lb/config"
	"lb/internal/lbtest"
)

// No container engine or service manager runs in these tests. They run each
// example's own commands and config, with its paths and addresses moved to the test's.

func readExample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(lbtest.Root(), "examples", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// directive returns the rest of the line that starts with a pattern.
func directive(t *testing.T, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + pattern + `(.*)$`).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no line starts with %s", pattern)
	}
	return strings.TrimSpace(match[1])
}

func decodeYAML[T any](t *testing.T, text string) (documents []T) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document T
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents
		} else if err != nil {
			t.Fatal(err)
		}
		documents = append(documents, document)
	}
}

// runExample runs a config that is given time to stop gracefully, and checks that it serves.
func runExample(t *testing.T, text string, args []string, grace time.Duration) *lbtest.LB {
	t.Helper()
	cfg, err := config.ParseTOML("lb.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if needed := cfg.Health.Readiness.StopDelay + cfg.Pools["web"].Timeout.Drain; grace <= needed {
		t.Errorf("lb is killed after %v, but may take %v to stop", grace, needed)
	}
	lb := lbtest.New(t)
	moves := []string{strconv.Quote(cfg.Listeners[0].Address), `"{{listen}}"`, "0.0.0.0:8088", "{{health}}"}
	if delay := cfg.Health.Readiness.StopDelay; delay > 0 {
		moves = append(moves, fmt.Sprintf("stop_delay = %q", delay), `stop_delay = "1h"`) // a slow machine must not miss it
	}
	for _, backend := range cfg.Pools["web"].Backends {
		moves = append(moves, backend.Address, lbtest.Named(t, "hello").Addr)
	}
	lb.Write("lb.toml", strings.NewReplacer(moves...).Replace(text))
	if args[0] != "run" {
		t.Fatalf("the command is %v", args)
	}
	lb.Start(movePaths(args[1:])...)
	lb.Await("the example to serve", func() bool { return lb.Get("/").Body == "hello" })
	return lb
}

func movePaths(args []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(args, " "), "/etc/lb/", ""))
}

func TestDockerExample(t *testing.T) {
	t.Parallel()
	dockerfile := readExample(t, "docker/Dockerfile")
	compose := decodeYAML[struct {
		Services map[string]struct {
			Grace time.Duration `yaml:"stop_grace_period"`
		}
	}](t, readExample(t, "docker/compose.yaml"))[0]
	command := decodeYAML[[]string](t, directive(t, dockerfile, "CMD"))[0]
	lb := runExample(t, readExample(t, "docker/lb.toml"), command, compose.Services["lb"].Grace)
	lb.MustCLI(decodeYAML[[]string](t, directive(t, dockerfile, "HEALTHCHECK .* CMD"))[0][1:]...)
}

func TestSystemdExample(t *testing.T) {
	t.Parallel()
	unit := readExample(t, "systemd/lb.service")
	command := func(key string) []string { return movePaths(strings.Fields(directive(t, unit, key+"="))[1:]) }
	grace, _ := time.ParseDuration(directive(t, unit, "TimeoutStopSec="))
	lb := runExample(t, readExample(t, "systemd/lb.toml"), command("ExecStart"), grace)
	lb.MustCLI(command("ExecStartPre")...)
	lb.MustCLI(command("ExecReload")...)
}

type manifest struct {
	Kind string
	Data map[string]string
	Spec struct {
		Template struct {
			Spec struct {
				Seconds    int `yaml:"terminationGracePeriodSeconds"`
				Containers []struct {
					Args      []string
					Liveness  httpProbe `yaml:"livenessProbe"`
					Readiness httpProbe `yaml:"readinessProbe"`
				}
			}
		}
	}
}

type httpProbe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

func TestKubernetesExample(t *testing.T) {
	t.Parallel()
	manifests := decodeYAML[manifest](t, readExample(t, "kubernetes/lb.yaml")+"\n---\n"+readExample(t, "kubernetes/web.yaml"))
	first := func(kind string) manifest {
		return manifests[slices.IndexFunc(manifests, func(m manifest) bool { return m.Kind == kind })]
	}
	pod := first("Deployment").Spec.Template.Spec
	container := pod.Containers[0]
	lb := runExample(t, first("ConfigMap").Data["lb.toml"], container.Args, time.Duration(pod.Seconds)*time.Second)
	probe := func(p httpProbe) int { return lbtest.Get(t, "http://"+lb.Addr("health")+p.Get.Path).Status }
	if live, ready := probe(container.Liveness), probe(container.Readiness); live != 200 || ready != 200 {
		t.Fatalf("live %d, ready %d", live, ready)
	}

	lb.Signal(syscall.SIGTERM)
	lb.Await("readiness to go down", func() bool { return probe(container.Readiness) == 503 })
	if live, reply := probe(container.Liveness), lb.Get("/"); live != 200 || reply.Body != "hello" {
		t.Errorf("while it stops: live %d, reply %+v", live, reply)
	}
	lb.Kill()
}
