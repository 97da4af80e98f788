// Takes a page off the screen when its session ends: by time, or by Log out in another tab.
// A classic script, so that it can hide a page that Back brings up before that is painted.
"use strict";
{
  const WARNING_MS = 120_000;
  const ASK_EVERY_MS = 15_000;
  const PROLONG_EVERY_MS = 60_000;
  const root = document.documentElement;
  const { user, idleSeconds } = root.dataset;
  const tabs = new BroadcastChannel("senonode");
  let endsAt = Date.now() + 1000 * idleSeconds;
  let askedAt = Date.now();
  let prolongedAt = Date.now();
  let prolongable = true;

  const conceal = (concealed) => root.classList.toggle("concealed", concealed);

  function end() {
    if (root.classList.contains("ended")) return;
    root.classList.add("ended");
    document.body.replaceChildren();
    location.replace(`/login?next=${encodeURIComponent(location.pathname + location.search)}`);
  }

  async function ask(options = {}) {
    askedAt = Date.now();
    try {
      const headers = { Accept: "application/json" };
      const signal = AbortSignal.timeout(10_000);
      const answer = await fetch("/session", { headers, signal, ...options });
      if (answer.status === 401) return end();
      if (answer.ok) {
        const session = await answer.json();
        if (session.user !== user) return end();
        endsAt = Date.now() + 1000 * session.seconds;
        prolongable = session.prolongable;
        // The same user may have logged in again in another tab.
        for (const field of document.querySelectorAll("[name=csrf]")) field.value = session.csrf;
        conceal(false);
      }
    } catch {
      // While the node is out of reach, the last known time holds.
    }
    if (endsAt <= Date.now()) end();
    else warn();
  }

  function warn() {
    const warning = document.querySelector("#ending");
    if (!warning) return;
    const left = endsAt - Date.now();
    warning.hidden = left > WARNING_MS;
    warning.querySelector("output").value = Math.max(0, Math.ceil(left / 1000));
    warning.querySelector("button").hidden = !prolongable;
  }

  function tick() {
    const overdue = endsAt <= Date.now() && !root.classList.contains("concealed");
    if (overdue) conceal(true);
    if (overdue || Date.now() - askedAt > ASK_EVERY_MS) ask();
    warn();
  }

  // Looking at pictures asks the node for nothing, yet is no idleness.
  function prolong() {
    const soon = endsAt - Date.now() <= WARNING_MS;
    if (!prolongable || Date.now() - prolongedAt < (soon ? 1000 : PROLONG_EVERY_MS)) return;
    prolongedAt = Date.now();
    const csrf = document.querySelector("[name=csrf]").value;
    ask({ method: "POST", body: new URLSearchParams({ csrf }) });
  }

  tabs.postMessage("a page has opened");
  if (user) {
    conceal(performance.getEntriesByType("navigation")[0]?.type === "back_forward");
    addEventListener("DOMContentLoaded", () => {
      ask();
      setInterval(tick, 1000);
      tabs.onmessage = () => ask();
      for (const kind of ["click", "keydown", "wheel"]) addEventListener(kind, prolong);
      document.addEventListener("visibilitychange", () => document.hidden || ask());
      document.addEventListener("refused", () => ask());
    });
    addEventListener("submit", ({ target, defaultPrevented }) => {
      if (target.id === "logout" && !defaultPrevented) sessionStorage.clear();
    });
    addEventListener("pagehide", ({ persisted }) => persisted && document.body.replaceChildren());
    addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  }
}
