// Everything around the pools: the verdict, notices, and the side panels.

function verdict() {
  if (model.failure) return ["bad", "Not connected"];
  const { pools, monitors } = model.status;
  const dead = pools.filter((pool) => !pool.eligible && !pool.backends.some(({ state }) => state === "starting"));
  if (dead.length) return ["bad", `${dead.length > 1 ? `${dead.length} pools have` : `Pool ${dead[0].name} has`} no backend to use`];
  const backends = pools.flatMap((pool) => pool.backends);
  const failing = backends.filter(({ state }) => urgency[state] >= urgency.suspect).length;
  if (failing) return ["warn", `${failing} of ${plural(backends.length, "backend")} failing`];
  const alarms = monitors.filter(({ state }) => state === "down").length;
  if (alarms) return ["warn", `${plural(alarms, "monitor")} failing`];
  const up = backends.filter(({ state }) => !urgency[state]).length;
  return up === backends.length ? ["good", "All backends up"] : ["info", `${up} of ${plural(backends.length, "backend")} up`];
}

function about() {
  const { version, config, started } = model.status;
  return [version, config.file?.split(/[\\/]/).at(-1), config.reloads && plural(config.reloads, "reload"), `running for ${age(started)}`]
    .filter(Boolean).join(" · ");
}

function noticesView() {
  const { unready, config, dropped_log_lines: dropped, demo } = model.status ?? {};
  const notice = (colour, title, ...text) => h(`div.notice.${colour}`, h("b", title), " ", text);
  return [
    model.failure && notice("bad", "lb does not answer.", `${model.failure}. What you see is out of date; trying again.`),
    unready && notice("warn", "lb reports that it is not ready:", unready),
    config?.error && notice("bad", "The last reload was refused.", "The config before it still serves.", h("pre", config.error)),
    dropped && notice("warn", `${plural(dropped, "log line")} dropped:`, "an output was slow or gone."),
    demo && notice("accent", "Break something.", "Crash, freeze or slow a backend below, and watch what users see. It mends itself after a few seconds."),
  ];
}

function panelsView() {
  const { events, monitors, routes, cache, listeners } = model.status;
  const panel = (title, ...content) => h("section.card.panel", { key: title }, h("h2", title), content);
  const list = (name, items, view, urgencyOf = () => 0) => {
    const [shown, more] = paged(name, items, 6, urgencyOf);
    return items.length && panel(name, h("ul.items", shown.map(view)), more);
  };
  return [
    !reduced && panel("Timeline", timeline(events)),
    list("Monitors", monitors, monitorView, ({ state }) => urgency[state]),
    list("Limits", routes, routeView, ({ shed, limited }) => Math.sign(shed + limited)),
    cache && panel("Cache", cacheView(cache)),
    list("Listeners", listeners, listenerView),
  ];
}

function timeline(events) {
  if (!events.length) return h("p.muted", "Nothing has happened yet.");
  return h("ol.timeline", { tabindex: 0, "aria-label": "Events, newest first" }, events.slice(-100).toReversed().map((event) =>
    h(`li.${tone(event.state ?? event.level)}`, { key: `event ${event.id}` },
      h("time.muted", { datetime: event.time, title: new Date(event.time).toLocaleString() }, clock(event.time)),
      h("p", event.message))));
}

const joined = (...parts) => h("p.muted", parts.filter(Boolean).join(" · "));

const monitorView = ({ name, kind, backend, state, reason, since, strip, heals }) => h("li",
  h("header", h("b", name), h("span.tag", kind), badge(state)),
  joined(backend, `for ${age(since)}`, reason, heals && `healed ${plural(heals, "time")}`),
  strip && probeStrip(strip));

const routeView = ({ name, active, max_concurrent: most, shed, limited }) => h("li",
  h("header", h("b", name), most && h("span.muted", `${count(active)} of ${count(most)} busy`)),
  most && meter([[active, active < most ? "accent" : "warn"]], most),
  joined(most && `${count(shed)} shed`, (limited || !most) && `${count(limited)} rate-limited`));

const listenerView = ({ name, address, mode, tls, connections, responses, bytes_in, bytes_out }) => h("li",
  h("header", h("b", name), h("span.tag", tls ? `${mode} + tls` : mode), h("span.muted", `${count(connections)} open`)),
  address && address !== name && h("p.muted", address),
  joined(`${count(sum(responses, Number))} served`, `${bytes(bytes_in)} in`, `${bytes(bytes_out)} out`));

const cacheView = ({ hits, misses, stale, entries, bytes: used, max_bytes: most }) => h("ul.items", h("li",
  h("header", h("b", `${percent(ratio(hits, hits + misses))} hits`), h("span.muted", `${bytes(used)} of ${bytes(most)}`)),
  meter([[used, "accent"]], most),
  joined(`${count(entries)} stored`, `${count(hits)} hits`, `${count(misses)} misses`, `${count(stale)} served stale`)));
