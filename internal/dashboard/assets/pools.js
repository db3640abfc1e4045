// Pools and their backends. Only a page of each is drawn, so the cost of a
// refresh does not grow with the fleet; in a list longer than that, trouble comes first.

const pageSize = { pools: 12, backends: 15 };
const shownAtMost = new Map(); // list -> its length, once "Show more" has been used

const urgency = { down: 4, ejected: 4, suspect: 3, resting: 2, starting: 2, draining: 1, drained: 1, leaving: 1, standby: 0, up: 0 };
const worst = (backends) => backends.reduce((most, backend) => Math.max(most, urgency[backend.state]), 0);

function poolsView() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const onlyTrouble = byId("troubled").checked;
  const matching = (pool) => pool.backends.filter(({ address, name, state }) => {
    const text = `${pool.name} ${address} ${name} ${state}`.toLowerCase();
    return words.every((word) => text.includes(word)) && !(onlyTrouble && !urgency[state]);
  });
  const found = model.status.pools
    .map((pool) => ({ pool, backends: matching(pool) }))
    .filter(({ pool, backends }) => backends.length || (!pool.backends.length && !words.length));
  if (!found.length) return h("p.card.empty", words.length ? "No backend matches." : onlyTrouble ? "No backend is in trouble." : "There are no pools.");

  const [pools, more] = paged("pools", found, pageSize.pools, ({ backends }) => worst(backends));
  return [pools.map(({ pool, backends }) => poolView(pool, backends)), more];
}

function paged(list, items, size, urgencyOf) {
  if (items.length <= size) return [items];
  const length = shownAtMost.get(list) ?? size;
  const onclick = () => {
    shownAtMost.set(list, length + Math.min(length, 100));
    render();
  };
  return [
    items.toSorted((a, b) => urgencyOf(b) - urgencyOf(a)).slice(0, length),
    items.length > length && h("p.more.muted", `${length} of ${oneDecimal.format(items.length)}, trouble first`, h("button", { onclick }, "Show more")),
  ];
}

function poolView(pool, matching) {
  const [backends, more] = paged(`pool ${pool.name}`, matching, pageSize.backends, ({ state }) => urgency[state]);
  const states = Map.groupBy(pool.backends, ({ state }) => state);
  const top = Math.max(0, ...backends.flatMap((backend) => model.backends.get(backendKey(pool, backend)).rates));
  const fact = (value, label, colour = "plain") => h(`li.${colour}`, h("b", value), ` ${label}`);
  return h("article.card.pool", { key: `pool ${pool.name}` },
    h("header",
      h("h3", pool.name),
      h("span.tag", pool.balance),
      h("ul.facts",
        fact(count(pool.active), pool.max_concurrent ? `of ${count(pool.max_concurrent)} slots busy` : "active"),
        pool.queued && fact(count(pool.queued), "queued", "warn"),
        pool.retries && fact(count(pool.retries), "retried"),
        pool.shed && fact(count(pool.shed), "shed", "warn"),
        pool.unserved && fact(count(pool.unserved), "unserved", "bad"),
        fact(`${pool.eligible} of ${pool.backends.length}`, "serving", pool.eligible ? "plain" : "bad")),
      meter(Object.keys(urgency).toReversed().map((state) => [states.get(state)?.length ?? 0, tone(state)]))),
    pool.unresolved?.map(({ name, error }) => h("p.notice.warn", h("b", name), ` does not resolve: ${error}`)),
    pool.rollout && rolloutView(pool),
    h("table", { "aria-label": `Backends of ${pool.name}` },
      h("thead", h("tr",
        h("th.state", "State"), h("th.who", "Backend"), h("th.probes", "Probes"), h("th.rate", "Req/s"),
        h("th.errors", "Errors"), h("th.mean", "Latency"), h("th.active", "Active"),
        !readOnly && h("th.actions", h("span.unseen", "Actions")))),
      h("tbody", backends.map((backend) => backendRow(pool, backend, top)))),
    more);
}

function backendRow(pool, backend, top) {
  const { rates, failed, latency: mean } = model.backends.get(backendKey(pool, backend));
  const target = { pool: pool.name, backend: backend.address };
  const notes = [
    backend.name !== backend.address && backend.name, backend.weight !== 1 && `weight ${backend.weight}`,
    backend.backup && "backup", backend.canary && "new",
  ];
  const reason = [`for ${age(backend.since)}`, backend.reason].filter(Boolean).join(" · ");
  return h(`tr.${tone(backend.state)}`, { key: `backend ${backend.address}` },
    h("td.state", badge(backend.state)),
    h("th.who", { scope: "row" },
      reduced ? h("span.address", backend.address)
        : h("button.address", { onclick: () => openStory(target), "aria-haspopup": "dialog", title: "Why?" }, backend.address),
      notes.map((note) => note && h("span.tag", note)),
      h("p.reason", { title: reason }, reason)),
    h("td.probes", probeStrip(backend.strip)),
    h("td.rate", { "data-unit": "req/s" }, sparkline(rates, top), h("span", count(rates.at(-1)))),
    h(`td.errors${failed ? ".failing" : ""}`, { "data-unit": "errors" }, percent(failed)),
    h("td.mean", latency(mean)),
    h("td.active", { "data-unit": "active" }, count(backend.active)),
    !readOnly && h("td.actions", h("div.buttons", model.status.demo && faultButtons(target), drainButton(target, backend.state))));
}

const actionButton = (label, path, target, subject = target.backend) =>
  h("button", { onclick: () => act(path, target), "aria-label": `${label} ${subject}` }, label);

function drainButton(target, state) {
  if (state === "leaving") return null;
  return state.startsWith("drain") ? actionButton("Enable", "enable", target) : actionButton("Drain", "drain", target);
}

const faultButtons = (target) =>
  h("span.group", ["Crash", "Freeze", "Slow"].map((fault) => actionButton(fault, `demo/${fault.toLowerCase()}`, target)));

function rolloutView({ name, rollout }) {
  const running = rollout.phase === "waiting" || rollout.phase === "shifting";
  const side = (label, { requests, failures, latency_ns }) => h("p",
    h("b", label), ` ${plural(requests, "request")} · ${percent(ratio(failures, requests))} errors · ${latency(latency_ns || null)}`);
  return h("section.rollout", { "aria-label": "Rollout" },
    h("header",
      h("h4", "Rollout"), badge(rollout.phase), h("span", `${rollout.percent}% to the new side`),
      running && h("div.buttons",
        actionButton("Promote", "rollout/promote", { pool: name }, name), actionButton("Abort", "rollout/abort", { pool: name }, name))),
    h("ol.steps", rollout.steps.map((share, i) => {
      const reached = rollout.phase === "promoted" || i < rollout.step ? "good" : i === rollout.step ? tone(rollout.phase) : "none";
      return h(`li.${reached}`, { "aria-current": i === rollout.step && "step" }, `${share}%`);
    })),
    h("div.sides.muted", side("Old", rollout.old), side("New", rollout.new)),
    rollout.reason && h("p", rollout.reason));
}
