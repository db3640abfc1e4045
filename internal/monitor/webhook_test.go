package monitor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"lb/config"
	"lb/internal/status"
)

func withWebhook(t *testing.T, handler http.HandlerFunc) (*Set, *Plan) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	hook := config.Defaults[config.Webhook]()
	hook.URL, hook.Attempts, hook.Timeout = server.URL+"/secret", 2, time.Minute
	s, plan := New(Host{Log: zerolog.Nop()}), &Plan{webhooks: []config.Webhook{hook}}
	s.Commit(plan)
	t.Cleanup(func() { s.Close()() })
	return s, plan
}

func TestWebhookRetriesInOrder(t *testing.T) {
	t.Parallel()
	tries := make(chan string, 10)
	s, plan := withWebhook(t, func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Text string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		tries <- body.Text
		code := http.StatusOK
		_, _ = fmt.Sscan(body.Text, &code)
		w.WriteHeader(code)
	})
	for _, message := range []string{"503", "404", "<!channel>"} {
		s.Announce(status.Event{Pool: "web", Message: message})
	}
	s.Commit(plan) // a reload keeps the queue
	if got := []string{<-tries, <-tries, <-tries, <-tries}; !slices.Equal(got, []string{"503", "503", "404", "&lt;!channel&gt;"}) {
		t.Errorf("got %q", got)
	}
	if shown := fmt.Sprint(s.Status()); !strings.Contains(shown, "2 dropped") || strings.Contains(shown, "secret") {
		t.Errorf("got %s", shown)
	}
}

func TestStuckWebhookBlocksNothing(t *testing.T) {
	t.Parallel()
	arrived, release := make(chan bool, 2*webhookQueue), make(chan bool)
	s, _ := withWebhook(t, func(http.ResponseWriter, *http.Request) {
		arrived <- true
		<-release
	})
	s.Announce(status.Event{Pool: "web"})
	<-arrived
	for range webhookQueue + 7 {
		s.Announce(status.Event{Pool: "web"})
	}
	if reason := s.Status()[0].Reason; !strings.HasSuffix(reason, "10000 queued, 7 dropped") {
		t.Errorf("got %s", reason)
	}
	s.Close()()
	close(release)
}
