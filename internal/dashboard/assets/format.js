// Numbers and times, as people read them. A missing value is a dash.

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
const oneDecimal = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

const count = (n) => (n == null ? "–" : (n < 10 ? oneDecimal : threeDigits).format(n));
const plural = (n, noun) => `${oneDecimal.format(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => (share == null ? "–" : share > 0 && share < 0.001 ? "<0.1%" : `${oneDecimal.format(share * 100)}%`);
const clock = (time) => timeOfDay.format(new Date(time));

function latency(ns) {
  if (ns == null) return "–";
  return ns < 1e9 ? `${count(ns / 1e6)} ms` : `${count(ns / 1e9)} s`;
}

function bytes(n) {
  const power = Math.floor(Math.log10(Math.max(n, 1)) / 3);
  return `${count(n / 1024 ** power)}\u00a0${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

function span(ms) {
  const [size, unit] = [[864e5, "d"], [36e5, "h"], [6e4, "min"]].find(([size]) => ms >= size) ?? [1e3, "s"];
  return `${Math.max(0, Math.floor(ms / size))} ${unit}`;
}

// age is measured on lb's clock, which the browser's may not agree with.
const age = (time) => span(Date.parse(model.status.now) - Date.parse(time));

// A tone is the colour of a state, a phase or an event's level.
const tones = {
  up: "good", promoted: "good",
  suspect: "warn", resting: "warn", warn: "warn",
  down: "bad", ejected: "bad", error: "bad", "rolled-back": "bad",
  starting: "info", draining: "info", waiting: "info", shifting: "info",
};
const tone = (state) => tones[state] ?? "idle";
const badge = (state) => h(`span.badge.${tone(state)}`, state.replace("-", " "));
