package monitor

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/status"
)

const (
	webhookQueue          = 10_000
	firstRetry, lastRetry = 250 * time.Millisecond, time.Minute
	// A webhook that is removed, or whose lb stops, has this long for what is still queued.
	partingTime = time.Second
)

// A redirect would turn the POST into a GET and lose the event.
var poster = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// post sends a value as JSON. Its result never quotes the URL, which may be a secret.
func post(ctx context.Context, target string, headers map[string]string, value any) healthcheck.Result {
	body, err := json.Marshal(value)
	if err != nil {
		return healthcheck.Failure(err)
	}
	request, err := healthcheck.NewRequest(ctx, http.MethodPost, target, headers, string(body))
	if err != nil {
		return healthcheck.Failure(err)
	}
	if request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := poster.Do(request)
	if err != nil {
		return healthcheck.Failure(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	r := healthcheck.Result{Cause: healthcheck.Passed, Status: response.StatusCode, Detail: fmt.Sprint("HTTP ", response.StatusCode)}
	if response.StatusCode/100 != 2 {
		r.Cause = healthcheck.BadStatus
	}
	return r
}

// webhook delivers events to one URL, in order, from a goroutine of its own.
type webhook struct {
	url    string
	queue  chan status.Event
	cancel context.CancelFunc
	done   chan struct{}
	log    zerolog.Logger

	mu      sync.Mutex
	cfg     config.Webhook
	shown   status.Monitor
	dropped int
}

// syncWebhooks keeps the queue of each URL that stays.
func (s *Set) syncWebhooks(wanted []config.Webhook) {
	before := slices.Clone(s.webhooks)
	s.webhooks = nil
	for n, cfg := range wanted {
		var w *webhook
		if i := slices.IndexFunc(before, func(w *webhook) bool { return w.url == cfg.URL }); i >= 0 {
			w = before[i]
			before = slices.Delete(before, i, i+1)
		} else {
			w = startWebhook(cfg.URL, s.host.Log)
		}
		target, _ := url.Parse(cfg.URL) // the config has checked it
		w.mu.Lock()
		w.cfg, w.shown.Name = cfg, fmt.Sprintf("%d (%s)", n+1, target.Host)
		w.mu.Unlock()
		s.webhooks = append(s.webhooks, w)
	}
	for _, w := range before {
		close(w.queue)
		time.AfterFunc(partingTime, w.cancel)
	}
}

func startWebhook(target string, log zerolog.Logger) *webhook {
	ctx, cancel := context.WithCancel(context.Background())
	w := &webhook{url: target, queue: make(chan status.Event, webhookQueue), cancel: cancel, done: make(chan struct{}), log: log}
	w.shown = status.Monitor{Kind: string(kindWebhook), State: status.Up, Since: time.Now(), Reason: "nothing sent yet"}
	go func() {
		defer close(w.done)
		for e := range w.queue {
			if ctx.Err() == nil {
				w.deliver(ctx, e)
			}
		}
	}()
	return w
}

// Announce queues an event for every webhook. When a queue is full its oldest event goes.
func (s *Set) Announce(e status.Event) {
	if e.Pool == "" && e.Monitor == "" {
		return
	}
	for _, w := range s.webhooks {
		if len(w.queue) == cap(w.queue) {
			select {
			case <-w.queue:
				w.drop()
			default:
			}
		}
		w.queue <- e // there is room, since only the holder of the owner's lock sends
	}
}

func (w *webhook) deliver(ctx context.Context, e status.Event) {
	// Slack and its kin show the text field.
	message := struct {
		status.Event
		Text string `json:"text"`
	}{e, chatEscaper.Replace(e.Message)}
	for attempt, wait := 1, firstRetry; ; attempt, wait = attempt+1, min(2*wait, lastRetry) {
		w.mu.Lock()
		cfg := w.cfg
		w.mu.Unlock()
		try, cancel := context.WithTimeout(ctx, cfg.Timeout)
		r := post(try, w.url, cfg.Headers, message)
		cancel()
		if w.note(r); r.OK() {
			return
		}
		mayPass := r.Status == 0 || r.Status >= http.StatusInternalServerError ||
			r.Status == http.StatusRequestTimeout || r.Status == http.StatusTooManyRequests
		if !mayPass || attempt >= cfg.Attempts {
			w.drop()
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// chatEscaper keeps a backend's words from becoming links or mentions in a chat.
var chatEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// note tells only the log of a change: an event about a webhook would be queued for that webhook.
func (w *webhook) note(r healthcheck.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	state, level := status.Up, zerolog.InfoLevel
	if !r.OK() {
		state, level = status.Down, zerolog.WarnLevel
	}
	if w.shown.Reason = r.Detail; state != w.shown.State {
		w.shown.State, w.shown.Since = state, time.Now()
		w.log.WithLevel(level).Msgf("webhook %s is %s: %s", w.shown.Name, state, r.Detail)
	}
}

func (w *webhook) drop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dropped++
}

func (w *webhook) status() status.Monitor {
	w.mu.Lock()
	defer w.mu.Unlock()
	shown := w.shown
	if queued := len(w.queue); queued+w.dropped > 0 {
		shown.Reason += fmt.Sprintf("; %d queued, %d dropped", queued, w.dropped)
	}
	return shown
}
