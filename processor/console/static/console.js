// Conveniences only: every page works without them.
const REFRESH_MS = 5000;

// A sign-in link keeps its token after the #, which no server, proxy or log ever sees.
if (location.hash.startsWith("#token=")) {
  const token = decodeURIComponent(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.getElementById("sign-in");
  if (form) {
    form.elements.token.value = token;
    form.submit();
  }
}

// After an action, reloading shows its outcome, and does not send the action again.
const { address, live, job } = document.querySelector("main").dataset;
if (address) history.replaceState(null, "", address);

addEventListener("submit", ({ submitter }) => submitter?.setAttribute("aria-busy", "true"));
addEventListener("pageshow", () => document.querySelector("[aria-busy]")?.removeAttribute("aria-busy"));
addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]")) target.form.querySelectorAll("[name=id]").forEach((box) => (box.checked = target.checked));
});

function show(text) {
  document.querySelector("main").replaceWith(new DOMParser().parseFromString(text, "text/html").querySelector("main"));
}

// The console holds each request for a moment, so this loop does not spin.
async function follow() {
  const answer = await fetch(job).catch(() => null);
  if (answer?.status !== 202) return location.replace(job);
  show(await answer.text());
  follow();
}
if (job) follow();

async function refresh() {
  const inUse = () => document.querySelector("main :is(:focus-visible, :active)") || getSelection().type === "Range";
  if (!document.hidden && !inUse()) {
    const answer = await fetch(location.href, { redirect: "error", signal: AbortSignal.timeout(30000) }).catch(() => null);
    const text = answer?.ok && (await answer.text().catch(() => null));
    document.querySelector(".stale").hidden = Boolean(text);
    if (text && !inUse()) show(text);
  }
  setTimeout(refresh, REFRESH_MS);
}
if (live !== undefined) setTimeout(refresh, REFRESH_MS);
