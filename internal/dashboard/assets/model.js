// lb reports counters that only grow. Rates come from comparing each reading with the one before.

const chartSpan = { least: 20e3, most: 300e3 };
const sparkLength = 30;
const shortestSample = 0.5; // seconds; the extra reading after a button press would only add noise

const model = {
  status: null,
  sampled: null, // the reading that the next rates are measured from
  failure: "", // why the latest reading failed
  traffic: [], // one sample a reading, for the charts
  backends: new Map(), // backendKey -> the latest rates, and the recent request rates
};

const backendKey = (pool, backend) => `${pool.name} ${backend.address}`;
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const ratio = (part, whole) => (whole > 0 ? Math.min(1, part / whole) : null);

function absorb(status) {
  for (const list of ["listeners", "routes", "pools", "monitors", "events"]) status[list] ??= [];
  for (const pool of status.pools) pool.backends ??= [];
  status.pools = status.pools.filter(({ backends }) => !backends[0]?.address.startsWith("builtin:")); // lb's own pages

  if (model.status?.started !== status.started) Object.assign(model, { sampled: null, traffic: [], backends: new Map() });
  const seconds = (Date.parse(status.now) - Date.parse((model.sampled ?? status).now)) / 1000;
  if (seconds >= shortestSample) {
    const sample = sampleTraffic(model.sampled, status, seconds);
    model.traffic = [...model.traffic.filter(({ time }) => sample.time - time <= chartSpan.most), sample];
  }
  model.backends = new Map(status.pools.flatMap((pool) => pool.backends.map((backend) => {
    const key = backendKey(pool, backend);
    return [key, sampleBackend(model.backends.get(key), backend, seconds)];
  })));
  model.status = status;
  if (seconds >= shortestSample || seconds <= 0) model.sampled = status;
}

function sampleTraffic(before, after, seconds) {
  // A reload may remove a listener or a pool, and its counts with it.
  const growth = (list, of) => Math.max(0, sum(after[list], of) - sum(before[list], of));
  const requests = growth("listeners", (listener) => sum(listener.responses, Number));
  const bounds = after.latency_bounds_ns;
  const buckets = [...bounds, Infinity].map((_, i) => growth("listeners", (listener) => listener.latency.counts[i]));
  return {
    time: Date.parse(after.now),
    rate: requests / seconds,
    retries: growth("pools", (pool) => pool.retries) / seconds,
    seen: ratio(growth("listeners", (listener) => listener.responses[5]), requests),
    failed: ratio(growth("pools", (pool) => pool.failures), growth("pools", (pool) => pool.requests)),
    p50: quantile(buckets, bounds, 0.5),
    p99: quantile(buckets, bounds, 0.99),
  };
}

function sampleBackend(previous, backend, seconds) {
  if (!previous || seconds < shortestSample) return previous ?? { backend, rates: [] };
  const growth = (of) => Math.max(0, of(backend) - of(previous.backend));
  const requests = growth((b) => b.requests);
  const timed = growth((b) => sum(b.latency.counts, Number));
  return {
    backend,
    rates: [...previous.rates.slice(1 - sparkLength), requests / seconds],
    failed: ratio(growth((b) => b.failures), requests),
    latency: timed ? growth((b) => b.latency.sum_ns) / timed : null,
  };
}

// quantile interpolates within a bucket, as Prometheus does.
function quantile(buckets, bounds, q) {
  let rank = q * sum(buckets, Number);
  if (!rank) return null;
  for (const [i, upper] of bounds.entries()) {
    const lower = bounds[i - 1] ?? 0;
    if (rank <= buckets[i]) return lower + ((upper - lower) * rank) / buckets[i];
    rank -= buckets[i];
  }
  return bounds.at(-1);
}
