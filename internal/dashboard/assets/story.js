// The drawer that answers "why?" for one backend, as `lb why` does.

let storyTarget = null;

async function openStory(target) {
  storyTarget = target;
  await refreshStory();
  byId("story").onclose = () => (storyTarget = null);
  byId("story").showModal();
}

async function refreshStory() {
  const target = storyTarget;
  if (!target) return;
  const content = await request(`api/why?${new URLSearchParams(target)}`)
    .then(([story]) => storyView(story, target), (error) => h("p.notice.warn", error.message));
  if (target !== storyTarget) return;
  draw(byId("story"), h("div", { key: `${target.pool} ${target.backend}` },
    h("header",
      h("h2", { id: "story-title" }, target.backend), h("span.tag", target.pool),
      h("button.icon", { onclick: () => byId("story").close(), "aria-label": "Close" },
        h("svg", { viewBox: "0 0 16 16" }, h("path", { d: "M4 4l8 8M12 4l-8 8" })))),
    content));
}

function storyView({ backend, summary, checks, evidence, outlook, probes, events, monitors }, target) {
  const part = (title, ...content) => h("section", { key: title }, h("h3", title), content);
  const onsubmit = (event) => {
    event.preventDefault();
    act("weight", { ...target, weight: event.target.elements.weight.valueAsNumber });
  };
  return [
    h(`p.notice.${tone(backend.state)}`, summary),
    h("div.buttons",
      drainButton(target, backend.state),
      h("form.buttons", { onsubmit },
        h("label", "Weight ", h("input", { name: "weight", type: "number", min: 0, required: true, value: backend.weight })),
        h("button", "Set"))),
    outlook && part("What happens next", h("p", outlook)),
    part("Traffic", h("p", evidence)),
    part("Probes", h("p", checks), h("ol.timeline", probes?.slice(-8).toReversed().map((probe) =>
      h(`li.${probe.ok ? "good" : "bad"}`,
        h("time.muted", clock(probe.time)), h("p", probe.detail, h("span.muted", ` · ${latency(probe.took_ns)}`)))))),
    monitors && part("Monitors", h("ul.items", monitors.map(monitorView))),
    events && part("History", timeline(events)),
  ];
}
