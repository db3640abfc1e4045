// The three traffic charts, and the small drawings in a backend's row.

const charts = [
  { title: "Requests a second", format: count, least: 1, series: [["rate", "served", "accent"], ["retries", "retried", "warn"]] },
  { title: "Errors", format: percent, least: 0.01, series: [["seen", "seen by users", "bad"], ["failed", "at backends", "warn"]] },
  { title: "Latency", format: latency, least: 1e6, series: [["p50", "median", "accent"], ["p99", "p99", "violet"]] },
];

let pointedTime = null; // the moment under the pointer, shared by all charts

function chartsView() {
  const samples = model.traffic;
  const end = samples.at(-1)?.time ?? 0;
  const width = Math.max(chartSpan.least, end - (samples[0]?.time ?? 0));
  const x = (time) => 100 - ((end - time) / width) * 100;
  const pointed = pointedTime && (samples.find(({ time }) => time >= pointedTime) ?? samples.at(-1));
  const shown = pointed || samples.at(-1);

  const onpointermove = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    pointedTime = end - ((box.right - event.clientX) / box.width) * width;
    draw(byId("charts"), chartsView());
  };
  const onpointerleave = () => {
    pointedTime = null;
    draw(byId("charts"), chartsView());
  };

  return charts.map(({ title, format, least, series }) => {
    const top = roundUp(Math.max(least, ...series.flatMap(([name]) => samples.map((sample) => sample[name]))));
    const points = (name) => samples.filter((s) => s[name] !== null).map((s) => [x(s.time), 100 - (s[name] / top) * 100]);
    return h("article.card.chart",
      h("header", h("h2", title), h("span.muted", pointed ? clock(pointed.time) : `last ${span(width)}`)),
      h("p.figures", series.map(([name, label, colour]) =>
        h(`span.${colour}`, h("b", format(shown?.[name])), h("span.legend", label)))),
      h("div.plot", { onpointermove, onpointerleave, "aria-hidden": "true" },
        h("span.scale", format(top)),
        stretched("lines", 100, 100,
          h("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }),
          series.toReversed().map(([name, , colour]) => h(`g.${colour}`, curve(points(name)))),
          pointed && h("path.cursor", { d: `M${x(pointed.time)} 0V100` }))));
  });
}

// roundUp gives a round top for an axis, with a little room above the highest value.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1.5, 2, 3, 4, 6, 8, 10, 15].find((step) => step * power >= value * 1.1);
}

const stretched = (name, width, height, ...shapes) =>
  h(`svg.${name}`, { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" }, shapes);

function curve(points) {
  if (!points.length) return null;
  const d = `M${points.map(([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`).join("L")}`;
  return [h("path.area", { d: `${d}V100H${points[0][0].toFixed(2)}Z` }), h("path.line", { d })];
}

function sparkline(rates, top) {
  const points = rates.map((rate, i) => [sparkLength - rates.length + i, 100 - (rate / (top || 1)) * 100]);
  return stretched("spark.accent", sparkLength - 1, 100, curve(points));
}

const stripLength = 20;

// probeStrip draws failures taller as well as red, for those who cannot tell the colours apart.
function probeStrip(strip = "") {
  const marks = [...strip.slice(-stripLength).padStart(stripLength)];
  const bars = (mark, inset) => ({ d: marks.map((m, i) => (m === mark ? `M${i * 5 + 2} ${inset}V${18 - inset}` : "")).join("") });
  const times = (mark) => marks.filter((m) => m === mark).length;
  const label = `Recent probes: ${times("+")} passed, ${times("-")} failed`;
  return h("svg.strip", { viewBox: `0 0 ${stripLength * 5} 18`, role: "img", "aria-label": label },
    h("title", label), h("path.none", bars(" ", 5)), h("path.good", bars("+", 5)), h("path.bad", bars("-", 2)));
}

// meter is a bar of [amount, tone] parts; `whole` leaves the rest of it empty.
function meter(parts, whole = 0) {
  const rest = [Math.max(0, whole - sum(parts, ([amount]) => amount)), "none"];
  return h("div.meter", { "aria-hidden": "true" },
    [...parts, rest].map(([amount, colour]) => amount > 0 && h(`i.${colour}`, { style: `flex-grow:${amount}` })));
}
