// Talking to lb: reading its status, and asking for changes.

// The reduced forms have no API but their own URL.
const { mode } = document.documentElement.dataset;
const reduced = mode !== "full";
const readOnly = mode === "read-only";

// Built from its parts because fetch refuses a URL with a user and password in it.
const pageURL = location.origin + location.pathname + location.search;

async function request(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(new URL(path, pageURL), {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: {
      Accept: "application/json",
      ...(body && { "Content-Type": "application/json" }),
      ...(token && { Authorization: `Bearer ${token}` }),
    },
    cache: "no-store",
    signal: AbortSignal.timeout(5000),
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw Object.assign(new Error(refusal.error ?? `HTTP ${response.status}`), { status: response.status });
}

const readStatus = () => request(reduced ? pageURL : "api/status");

// takeToken moves the token from the link into this tab, out of the address bar and the history.
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.href.split("#")[0]);
}

async function act(path, body) {
  try {
    const { message } = await (reduced ? request(pageURL, { action: path, ...body }) : request(`api/${path}`, body));
    toast("good", message);
    refresh();
  } catch (error) {
    if (error.status !== 401 || reduced) toast("bad", error.message);
    else if (await askForToken()) act(path, body);
  }
}

function askForToken() {
  const dialog = byId("unlock");
  byId("token").value = dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem("token", byId("token").value.trim());
      resolve(dialog.returnValue);
    };
  });
}

function toast(colour, message) {
  const box = Object.assign(byId("toast"), { className: colour, textContent: message });
  box.togglePopover(false); // showing it anew lifts it above a dialog
  box.togglePopover(true);
  clearTimeout(box.timer);
  box.timer = setTimeout(() => box.togglePopover(false), 5000);
}
