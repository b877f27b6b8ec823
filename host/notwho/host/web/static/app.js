// Asks the host for its state every second. Each answer is complete, so a restart of the host
// or a phone's sleep needs no special recovery.

import { alarmsView, auditView, element, nodesView, stateView, timelineView } from "./views.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const byId = (id) => document.getElementById(id);
const cards = new Map();
let latest = { sites: [], problems: [] };
let complaint = null;

class Unauthorised extends Error {}

async function ask(path, body) {
  const token = localStorage.getItem("notwho-token");
  const response = await fetch(path, {
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    signal: AbortSignal.timeout(TIMEOUT_MS),
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  });
  if (response.status === 401) throw new Unauthorised();
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

async function judge(site, alarmId, route, verdict) {
  try {
    await ask(`api/sites/${site.id}/alarms/${encodeURIComponent(alarmId)}/${route}`, { verdict });
    complaint = null;
  } catch (error) {
    complaint = `Your answer was not saved: ${error.message}`;
  }
  await refresh();
}

// Replacing only what changed keeps focus, and keeps a button under the finger.
function fill(part, facts, build) {
  const text = JSON.stringify(facts);
  if (part.shown === text) return;
  part.shown = text;
  part.replaceChildren(...build());
}

function cardFor(site) {
  if (!cards.has(site.id)) {
    const [state, alarms, timeline, nodes, audit] = ["head", "alarms", "timeline", "nodes", "audit"]
      .map((name) => element("div", name));
    const root = element("section", "site", state, alarms, timeline,
      element("div", "columns", nodes, audit));
    cards.set(site.id, { root, state, alarms, timeline, nodes, audit });
    byId("sites").append(root);
  }
  return cards.get(site.id);
}

function show(connected) {
  const { sites } = latest;
  byId("connection").textContent = connected ? "Live" : "Reconnecting";
  byId("connection").className = connected ? "pill good" : "pill bad";
  byId("sites").className = connected ? "" : "stale";
  const problems = [...(connected ? latest.problems : []), complaint].filter(Boolean);
  fill(byId("problems"), problems, () => problems.map((text) => element("p", "problem", text)));
  const open = sites.reduce((sum, site) => sum + site.open_alarms, 0);
  document.title = open ? `(${open}) notwho` : "notwho";
  byId("open-alarms").hidden = !open || sites.length < 2;
  byId("open-alarms").textContent = `${open} open ${open === 1 ? "alarm" : "alarms"}`;
  for (const [id, card] of cards) {
    if (!sites.some((site) => site.id === id)) {
      card.root.remove();
      cards.delete(id);
    }
  }
  for (const site of sites) {
    const card = cardFor(site);
    card.root.classList.toggle("alarmed", site.open_alarms > 0);
    card.alarms.hidden = !site.raises_alarms && !site.alarms.length;
    fill(card.state, [site.name, site.state, site.since, connected], () => stateView(site, connected));
    fill(card.alarms, [site.alarms, site.open_by_node], () => alarmsView(site, judge.bind(null, site)));
    fill(card.nodes, site.nodes, () => nodesView(site));
    fill(card.audit, [site.audit, site.audit_note], () => auditView(site));
  }
}

async function showTimeline(site) {
  const card = cardFor(site);
  const box = card.root.getBoundingClientRect();
  if (box.bottom < 0 || box.top > 2 * innerHeight) return;
  const seconds = Number(byId("span").value);
  // A long timeline moves by less than a pixel between polls.
  if (card.seconds === seconds && Math.abs(latest.time - card.drawn) < seconds / 4000) return;
  const { start, end, changes } = await ask(`api/sites/${site.id}/timeline?seconds=${seconds}`);
  Object.assign(card, { seconds, drawn: end });
  card.timeline.replaceChildren(...timelineView(site, changes, start, end));
}

async function refresh() {
  try {
    latest = await ask("api/sites");
  } catch (error) {
    if (error instanceof Unauthorised) {
      latest = { sites: [], problems: [] };
      byId("login").hidden = false;
      byId("login-note").textContent = localStorage.getItem("notwho-token") ? "That token was refused." : "";
    }
    show(false);
    if (error instanceof Unauthorised) byId("connection").textContent = "Locked";
    return;
  }
  byId("login").hidden = true;
  show(true);
  await Promise.allSettled(latest.sites.map(showTimeline));
}

byId("login").onsubmit = (event) => {
  event.preventDefault();
  localStorage.setItem("notwho-token", byId("token").value.trim());
  byId("token").value = "";
  refresh();
};
byId("open-alarms").onclick = () => document.querySelector(".alarmed")?.scrollIntoView();
byId("span").value = localStorage.getItem("notwho-span") ?? "300";
byId("span").onchange = () => {
  localStorage.setItem("notwho-span", byId("span").value);
  refresh();
};

(function poll() {
  refresh().finally(() => setTimeout(poll, POLL_MS));
})();
