// The dashboard polls the sentinel's status and history, and draws them. All
// that they say reaches the page as text nodes, through el.

const pageSize = 30; // groups drawn at first, and added by "Show more"
const shownFailovers = 20;
const fetchedFailovers = 500; // for the filter to search
const shownMoves = 8;
const allSlots = 16384;
const patienceMs = 4000;
// The pause between polls grows with the groups, and so with the sentinel's work.
const leastPauseMs = 500;
const pausePerGroupMs = 2;

const causes = {
  down: "The master was down",
  restarted: "The master restarted without its data",
  demoted: "The master became a replica",
  isolated: "The master was cut off from its replicas",
  leaving: "The master was shutting down",
  requested: "A switchover was asked for",
  recovered: "The sentinels were recovered",
  "by-hand": "The roles were changed by hand",
  stock: "Stock sentinels failed over",
};
const protections = {
  sync: ["good", "Every acknowledged write is on a replica"],
  async: ["info", "Replicas may lack the latest writes"],
  unprotected: ["bad", "No replica keeps up with the master"],
};
const movePhases = { copying: "info", switched: "good", undone: "warn" };
const stateTones = { up: "good", down: "bad", denied: "bad", stranger: "bad" };

const view = { cluster: null, failovers: [], limit: pageSize, heardAt: null };

const $ = (id) => document.getElementById(id);

// el makes an element from "tag.class.class" and its children, less the empty ones.
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

// fill gives parent these children. It keeps those that have not changed, and
// with them what the reader has selected.
function fill(parent, ...children) {
  children = children.flat();
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

const number = (n) => n.toLocaleString("en");
const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const duration = (ms) => (ms >= 1000 ? `${(ms / 1000).toFixed(2)} s` : `${ms.toFixed(ms < 100 ? 1 : 0)} ms`);

function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${(n / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

function moment(time) {
  const today = time.toDateString() === new Date().toDateString();
  return today ? time.toLocaleTimeString() : time.toLocaleString();
}

// trouble ranks a group: the higher, the sooner it needs a person.
function trouble(g) {
  if (g.nodes[0].state !== "up") return 4;
  if (!g.readiness.ready) return 3;
  if (g.phase !== "steady" || g.protection === "unprotected") return 2;
  return g.nodes.some((n) => n.state !== "up") ? 1 : 0;
}

function drawSentinel(s, cluster) {
  const notes = [s.id === cluster.self && "this one", !s.voter && "no vote", !s.up && "unreachable"].filter(Boolean);
  const chip = el(`li.row.${s.up ? "good" : "bad"}`,
    el("span.dot"), el("code", s.addr),
    s.id === cluster.leader && el("span.badge.info", "leader"),
    notes.length > 0 && el("span.faint", notes.join(", ")));
  chip.title = s.problem ?? "";
  return chip;
}

const slotsIn = (items) => items.reduce((sum, item) => sum + item.slotCount, 0);
const unserved = (slotMap) => slotsIn(slotMap.shards.filter((s) => !s.serving));
const unmoved = (slotMap) => (slotMap.moves ?? []).filter((m) => m.phase !== "switched");

function verdict({ id, leader, groups, sentinels, slotMap }) {
  const unready = groups.filter((g) => !g.readiness.ready).length;
  const headless = groups.filter((g) => g.nodes[0].state !== "up").length;
  const degraded = groups.filter(trouble).length;
  const share = (n) => (groups.length === 1 ? "the group" : `${number(n)} of ${number(groups.length)} groups`);
  if (!id) return ["warn", "The sentinels have not formed a cluster yet", "No failover can happen until enough of them have found each other."];
  if (!leader) return ["bad", "This sentinel knows of no leader", "No failover can happen without a majority. If the others have one, the roles below may be out of date."];
  if (!groups.length) return ["plain", "This sentinel watches no group", "Add one with SENTINEL MONITOR."];
  if (slotMap && unserved(slotMap)) return ["bad", `${number(unserved(slotMap))} of ${number(allSlots)} slots are not served`, "A shard that is down takes only its own slots with it."];
  if (headless) return ["bad", `No working master in ${share(headless)}`, "The worst are listed first."];
  if (unready) return ["bad", sentence(`${share(unready)} could not fail over now`), "The worst are listed first, with what to do."];
  if (slotMap?.problem) return ["bad", "The last moves of slots were given up", "Every slot is served. Mend the cause and repeat the command, or run picket cluster cancel."];
  const headline = groups.length === 1 ? "A failover would work now" : `All ${number(groups.length)} groups could fail over now`;
  if (degraded) return ["warn", headline, `But not every node is well in ${share(degraded)}.`];
  if (sentinels.some((s) => !s.up)) return ["warn", headline, "But not every sentinel is up."];
  return ["good", headline, "Every node is up, and the sentinels have a leader."];
}

function drawSummary(cluster) {
  const [tone, headline, detail] = verdict(cluster);
  $("verdict").className = tone;
  fill($("verdict"), el("strong", headline), el("span.faint", detail));
  document.title = `${headline} · picket`;

  const figure = (label, items, isWell) => {
    const well = items.filter(isWell).length;
    return el(well < items.length ? "div.bad" : "div", el("dt.faint", label), el("dd", `${number(well)} / ${number(items.length)}`));
  };
  fill($("figures"),
    figure("groups ready", cluster.groups, (g) => g.readiness.ready),
    figure("nodes up", cluster.groups.flatMap((g) => g.nodes), (n) => n.state === "up"),
    figure("sentinels up", cluster.sentinels, (s) => s.up));
}

// tinted gives element the colour of a shard. Neighbours differ most, and none is red.
function tinted(element, shard, index) {
  const hue = 110 + ((index * 0.382 + 0.64) % 1) * 220;
  element.style.setProperty("--tone", shard.serving ? `oklch(0.66 0.12 ${hue.toFixed(0)})` : "var(--bad)");
  return element;
}

// spans marks each range of slots, such as "0-5460,6000", at its place on the bar.
function spans(name, slots) {
  return slots.split(",").filter(Boolean).map((range) => {
    const [first, last = first] = range.split("-").map(Number);
    const span = el(name);
    span.style.left = `${(100 * first) / allSlots}%`;
    span.style.width = `${(100 * (last - first + 1)) / allSlots}%`;
    return span;
  });
}

function drawShard(s, index) {
  const card = el(`li.node.row${s.serving ? "" : ".bad"}`,
    tinted(el("span.dot"), s, index), el("h3", s.name),
    !s.serving && el("span.badge", "down"),
    s.leaving && el("span.badge.warn", "leaving"),
    el("p.faint", plural(s.slotCount, "slot"), s.keys !== undefined && ` · ${plural(s.keys, "key")}`),
    s.problem && el("p", sentence(s.problem)));
  card.title = s.slots;
  return card;
}

function drawMove(m) {
  const copied = Math.min(m.copied, m.keys);
  return el("li.row.warn",
    el("code", m.from), "→", el("code", m.to), el("span.faint", plural(m.slotCount, "slot")),
    el(`span.badge.${movePhases[m.phase] ?? "plain"}`, m.phase),
    m.keys > 0 && [Object.assign(el("progress"), { max: m.keys, value: copied }), el("span.faint", `${number(copied)} of ${plural(m.keys, "key")}`)],
    m.wait && el("p", sentence(m.wait)),
    m.tries > 0 && el("p", `Attempt ${m.tries} failed: ${m.problem}`));
}

function drawCluster(slotMap) {
  $("cluster").hidden = !slotMap;
  if (!slotMap) return;
  const { shards, moves = [], wait, problem } = slotMap;
  const moving = slotsIn(unmoved(slotMap));
  $("cluster-facts").textContent = plural(shards.length, "shard") + (moving ? ` · ${plural(moving, "slot")} to move` : "");
  fill($("slots"),
    shards.flatMap((s, i) => spans("span", s.slots).map((span) => tinted(span, s, i))),
    unmoved(slotMap).flatMap((m) => spans("span.moving", m.slots)));
  fill($("shards"), shards.map(drawShard));
  const activeFirst = moves.toSorted((a, b) => (a.phase === "queued") - (b.phase === "queued"));
  fill($("moves"), [
    problem && el("li.bad", el("p", sentence(problem))),
    wait && el("li.warn", el("p", sentence(wait))),
    ...activeFirst.slice(0, shownMoves).map(drawMove),
    moves.length > shownMoves && el("li.faint", `and ${plural(moves.length - shownMoves, "more move")}`),
  ].filter(Boolean));
}

function drawNode(n) {
  const master = n.role === "master";
  const up = n.state === "up";
  return el(`div.node.row.${stateTones[n.state] ?? "warn"}${master ? ".master" : ""}${n.inSync ? ".member" : ""}`,
    el("span.dot"), el("code", n.addr),
    master && el("span.faint.end", "master"),
    !master && up && n.inSync && el("span.badge", "in sync"),
    !master && up && n.priority === 0 && el("span.badge.plain", "priority 0"),
    !up && el("span.badge", n.state),
    !master && up && n.lagBytes !== undefined && el("span.faint.end", `lag ${bytes(n.lagBytes)}`),
    n.problem && el("p", n.problem));
}

function drawReadiness({ readiness, wait }) {
  const { obstacles = [], risks = [] } = readiness;
  const advice = (o, ...label) => el("li", label, sentence(o.problem), el("p.faint", sentence(o.remedy)));
  const answer = readiness.ready
    ? el("p", el("strong", "Ready."), " If the master died now, ", el("code", readiness.successor), " would take over.")
    : el("p", el("strong", "A failover would not work now."));
  return el(`div.readiness.${readiness.ready ? "good" : "bad"}`, answer,
    el("ul",
      obstacles.map((o) => advice(o)),
      risks.map((o) => advice(o, el("span.badge.warn", "risk"), " ")),
      wait && !obstacles.some((o) => o.problem === wait) && el("li.faint", sentence(wait))));
}

function drawGroup(g) {
  const [master, ...replicas] = g.nodes;
  const [tone, meaning] = protections[g.protection];
  const protection = el(`span.badge.${tone}`, g.protection);
  protection.title = meaning;
  return el(`article.panel.group${trouble(g) >= 3 ? ".bad" : ""}`,
    el("div.row", el("h3", g.name), protection,
      g.phase !== "steady" && el("span.badge.warn", g.phase),
      g.pausedUntil && el("span.badge.warn", `paused until ${moment(new Date(g.pausedUntil))}`),
      el("span.faint.end", `epoch ${g.epoch} · quorum ${g.quorum} · ${g.watchersUp} of ${plural(g.watchers, "sentinel")}`)),
    el("div.topology", drawNode(master),
      el("div.replicas", replicas.length ? replicas.map(drawNode) : el("span.faint", "no replicas"))),
    drawReadiness(g));
}

function drawSteps(steps) {
  const mark = (element, step) => {
    element.dataset.step = step.name;
    return element;
  };
  const slice = (step) => {
    const span = mark(el("span"), step);
    span.style.flexGrow = Math.ceil(step.tookMs * 1000); // shares that sum to less than 1 would leave a gap
    return span;
  };
  return [
    el("div.bar", steps.map(slice)),
    el("ul.steps.row", steps.map((s) => mark(el("li.row", el("span.dot"), el("span.faint", s.name), duration(s.tookMs)), s))),
  ];
}

function drawFailover({ time, group, failover: f }) {
  const moved = f.to !== f.from;
  return el("article.panel.failover",
    el("div.row", el("h3", group), el("span.faint", moment(new Date(time))),
      f.lossy && el("span.badge.bad", "writes may be lost"),
      f.steps && el("strong.end", duration(f.tookMs))),
    el("div.route",
      el("p.faint", `${causes[f.cause] ?? "The master changed"} · epoch ${f.epoch}`),
      el("p", el("code", f.from), moved ? [" → ", el("code", f.to)] : " stayed the master")),
    f.steps ? drawSteps(f.steps) : el("p.faint", "This sentinel learned only of the outcome."));
}

function draw() {
  const { cluster, failovers, limit } = view;
  if (!cluster) return;
  $("version").textContent = cluster.version;
  $("updated").textContent = `as of ${moment(view.heardAt)}`;
  fill($("sentinels"), cluster.sentinels.map((s) => drawSentinel(s, cluster)));
  drawSummary(cluster);
  drawCluster(cluster.slotMap);

  const wanted = $("filter").value.trim().toLowerCase();
  const matches = (...texts) => texts.some((text) => text.toLowerCase().includes(wanted));
  const orElse = (items, none) => (items.length ? items : el("p.empty", wanted ? "Nothing matches the filter." : none));

  const groups = cluster.groups.filter((g) => matches(g.name, ...g.nodes.map((n) => n.addr)));
  groups.sort((a, b) => trouble(b) - trouble(a)); // stable, so equals stay in order of name
  fill($("groups"), orElse(groups.slice(0, limit).map(drawGroup), "No groups."));
  $("more").hidden = groups.length <= limit;
  $("count").textContent = groups.length > 1 ? `${number(Math.min(limit, groups.length))} of ${number(groups.length)}, worst first` : "";

  const latest = failovers.filter((e) => matches(e.group, e.failover.from, e.failover.to)).slice(-shownFailovers).reverse();
  fill($("failovers"), orElse(latest.map(drawFailover), "This sentinel has seen no failover."));
}

// Refusal is an answer from the sentinel that is not the document.
class Refusal extends Error {}

async function read(path) {
  // fetch refuses a URL with a password, which the page's own may have.
  const response = await fetch(new URL(path, location.origin + location.pathname), { signal: AbortSignal.timeout(patienceMs) });
  if (!response.ok) throw new Refusal(`${response.status}, ${(await response.text()).trim().slice(0, 200)}`);
  return response.json();
}

function drawContact(error) {
  $("offline").hidden = !error;
  document.body.classList.toggle("stale", Boolean(error));
  if (!error) return;
  const headline = error instanceof Refusal ? `This sentinel gives no status (${error.message}).` : "This sentinel is unreachable.";
  const age = view.heardAt ? ` What you see is from ${moment(view.heardAt)}, and may no longer be true.` : "";
  fill($("offline"), el("p", el("strong", headline), age, " Trying again; another sentinel may answer."));
  document.title = "Unreachable · picket";
}

const pauseMs = () => leastPauseMs + pausePerGroupMs * (view.cluster?.groups.length ?? 0);

async function poll() {
  try {
    const [cluster, history] = await Promise.all([read("status"), read(`events?failovers=yes&last=${fetchedFailovers}`)]);
    Object.assign(view, { cluster, failovers: history.entries, heardAt: new Date() });
    draw();
    drawContact(null);
  } catch (error) {
    drawContact(error);
  }
  setTimeout(poll, pauseMs());
}

// A browser stops the timers of a hidden page, whose data is then old until the next poll.
document.addEventListener("visibilitychange", () => {
  if (view.heardAt && Date.now() - view.heardAt > pauseMs() + patienceMs) document.body.classList.add("stale");
});

$("filter").addEventListener("input", () => {
  view.limit = pageSize;
  draw();
});
$("more").addEventListener("click", () => {
  view.limit += pageSize;
  draw();
});
poll();
