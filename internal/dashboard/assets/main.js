// Start-up and the refresh loop.

function start() {
  takeToken();
  addEventListener("hashchange", takeToken);
  setUpTheme();
  byId("filter").oninput = byId("troubled").onchange = render;
  byId("story").onclick = ({ target }) => target === byId("story") && target.close();
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input:not([type=checkbox])")) return;
    event.preventDefault();
    byId("filter").focus();
  });
  poll();
}

function setUpTheme() {
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("lb-theme") ?? "";
  byId("theme").onclick = () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = next === system ? "" : next;
    localStorage.setItem("lb-theme", root.dataset.theme);
  };
}

// poll reads once a second, and less often when a huge fleet makes a reading costly.
async function poll() {
  const began = performance.now();
  if (!document.hidden || !model.status) await refresh();
  const took = model.failure ? 0 : performance.now() - began;
  setTimeout(poll, Math.min(5000, Math.max(1000 - took, 4 * took)));
}

async function refresh() {
  try {
    absorb(await readStatus());
    model.failure = "";
  } catch (error) {
    model.failure = error.message;
  }
  render();
  await refreshStory();
}

function render() {
  const [colour, words] = verdict();
  document.title = `${words} · lb`;
  document.body.classList.toggle("stale", Boolean(model.failure));
  draw(byId("verdict"), h(`span.badge.${colour}`, words));
  draw(byId("notices"), noticesView());
  if (!model.status) return;

  const focused = document.activeElement;
  draw(byId("about"), about());
  draw(byId("charts"), chartsView());
  draw(byId("pools"), poolsView());
  draw(byId("panels"), panelsView());
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // its row has moved
}

start();
