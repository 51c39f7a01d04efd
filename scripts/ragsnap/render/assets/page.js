"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const PAGE_SIZE = 50;
const MOST_BARS = 160;
const toneOf = (delta) => (delta > 0 ? "gain" : delta < 0 ? "loss" : "quiet");
const signed = (delta) => (delta > 0 ? "+" : "") + delta.toFixed(3);
const count = (number) => number.toLocaleString("en");

// Children that are strings become text nodes, so nothing from a suite is ever parsed as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}
const make = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const draw = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function table([header, ...rows]) {
  return make("table", {},
    make("thead", {}, make("tr", {}, header.map((cell) => make("th", { scope: "col" }, cell)))),
    make("tbody", {}, rows.map((row) => make("tr", {}, row.map((cell) => make("td", {}, cell))))));
}

function showMetrics() {
  const reach = Math.max(1e-9, ...data.metrics.flatMap((metric) => (metric.interval || [metric.delta]).map(Math.abs)));
  const x = (value) => 40 + (36 * value) / reach;
  const rows = data.metrics.map(({ cells: [name, before, after, change, interval, ...rest], delta, interval: ends }) => [
    name, before, after, make("span", { class: toneOf(delta) }, change), interval,
    draw("svg", { width: 80, height: 16, class: toneOf(delta), "aria-hidden": "true" },
      draw("line", { x1: 40, x2: 40, y1: 0, y2: 16, class: "axis" }),
      ends && draw("line", { x1: x(ends[0]), x2: x(ends[1]), y1: 8, y2: 8, "stroke-width": 2 }),
      draw("circle", { cx: x(delta), cy: 8, r: 3 })),
    ...rest,
  ]);
  const header = ["Metric", "Baseline", "Now", "Change", "95% interval", "", "p", "Won/lost/tied"];
  byId("metrics").append(table(rows.length ? [header, ...rows] : [["Metric", "Now"], ...Object.entries(data.means)]));
  byId("remarks").textContent = data.remarks.join(" ");
}

function showChart() {
  const moved = data.cases.filter((each) => each.delta).sort((a, b) => a.delta - b.delta);
  const losses = moved.filter((each) => each.delta < 0).length;
  const caption = `${data.metric}: ${count(losses)} lost, ${count(moved.length - losses)} gained.`;
  if (!moved.length) {
    byId("caption").textContent = `No case's ${data.metric} differs from a baseline.`;
    return;
  }
  const bars = Math.min(moved.length, MOST_BARS);
  const [top, bottom] = [Math.max(0, moved.at(-1).delta), Math.min(0, moved[0].delta)];
  const y = (value) => 10 + (180 * (top - value)) / (top - bottom);
  const width = Math.min(32, 350 / bars);
  const chart = draw("svg", { viewBox: "0 0 400 200", role: "img", "aria-label": caption });
  for (let bar = 0; bar < bars; bar++) {
    const each = moved[Math.round((bar * (moved.length - 1)) / Math.max(1, bars - 1))];
    const rect = draw("rect", {
      x: 50 + bar * width, width: width * 0.85, class: toneOf(each.delta),
      y: y(Math.max(0, each.delta)), height: Math.max(1, Math.abs(y(each.delta) - y(0))),
    }, draw("title", {}, `${each.id}: ${signed(each.delta)}`));
    rect.addEventListener("click", () => reveal(each));
    chart.append(rect);
  }
  chart.append(draw("line", { x1: 46, x2: 400, y1: y(0), y2: y(0), class: "axis" }));
  for (const value of [0, ...[top, bottom].filter((end) => Math.abs(y(end) - y(0)) > 12)]) {
    chart.append(draw("text", { x: 42, y: y(value) + 4, "text-anchor": "end" }, value ? signed(value) : "0"));
  }
  byId("chart").append(chart);
  const sampled = bars < moved.length ? ` The bars are ${bars} evenly spaced cases.` : "";
  byId("caption").textContent = `${caption}${sampled} Choose a bar to open its case.`;
}

function ranking(each, title, docs, other, passages) {
  const grades = new Map(each.grades);
  const items = (docs || []).map((doc, at) => {
    const was = other ? other.indexOf(doc) : at;
    const classes = `${grades.get(doc) > 0 ? "relevant" : ""} ${at + 1 === each.window ? "edge" : ""}`;
    return make("li", { class: classes }, doc,
      grades.has(doc) && make("span", { class: toneOf(Math.max(0, grades.get(doc))) }, `grade ${grades.get(doc)}`),
      was !== at && make("span", { class: "quiet" }, was < 0 ? "new" : `was ${was + 1}`),
      passages && make("p", { class: "quiet" }, passages[at].map((text, i) => (i % 2 ? make("mark", {}, text) : text))));
  });
  const none = make("p", { class: "quiet" }, docs ? "Nothing was found." : "The case is not there.");
  return make("div", {}, make("h3", {}, title), items.length ? make("ol", {}, items) : none);
}

function detail(each) {
  return make("div", { class: "detail" },
    make("p", {}, `Expects ${each.expects}.`, each.tags.length && make("span", { class: "quiet" }, ` Tags: ${each.tags.join(", ")}`)),
    each.reason && make("p", { class: "loss" }, `Fails: ${each.reason}.`),
    each.legs && make("div", { class: "scroll" }, table(each.legs)),
    make("div", { class: "rankings" },
      ranking(each, "Baseline", each.before),
      ranking(each, "Now", each.after, each.before, each.passages)),
    each.after && !each.passages && make("p", { class: "quiet" }, "Passages are left out to keep the page small."));
}

function row(each) {
  const state = each.known ? "Known failure" : each.cause && each.status === "added" ? "Added, fails" : data.statuses[each.status];
  const tone = each.cause && !each.known ? "loss" : each.status === "fixed" ? "gain" : "quiet";
  const node = make("details", {}, make("summary", {},
    make("span", { class: `state ${tone}` }, state),
    make("span", { class: "title" }, make("b", {}, each.id), each.query),
    make("span", { class: `delta ${toneOf(each.delta)}` }, each.delta && signed(each.delta)),
    each.cause && make("span", { class: "cause quiet" }, each.cause)));
  node.addEventListener("toggle", () => node.append(detail(each)), { once: true });
  return node;
}

const statusTests = new Map([
  ["All", () => true],
  ["Failing", (each) => each.cause],
  ["Known failures", (each) => each.known],
  ["Passing", (each) => each.after && !each.cause],
  ...Object.entries(data.statuses).map(([status, title]) => [title, (each) => each.status === status]),
]);
const searchText = (each) =>
  (each.text ??= [each.id, each.query, each.expects, each.cause, each.tags, each.before, each.after].join(" ").toLowerCase());
let matching = [];

function showMore() {
  const list = byId("cases");
  list.append(...matching.slice(list.children.length, list.children.length + PAGE_SIZE).map(row));
  byId("more").hidden = list.children.length >= matching.length;
  const shown = byId("more").hidden ? "" : `, the first ${count(list.children.length)} shown`;
  byId("matches").textContent = `${count(matching.length)} of ${count(data.cases.length)} cases${shown}`;
}

function filter(first) {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [hasStatus, tag] = [statusTests.get(byId("status").value), byId("tag").value];
  matching = data.cases.filter((each) => each !== first && hasStatus(each) && (!tag || each.tags.includes(tag))
    && words.every((word) => searchText(each).includes(word)));
  if (first) matching.unshift(first);
  byId("cases").replaceChildren();
  showMore();
}

function reveal(each) {
  [byId("search").value, byId("status").value, byId("tag").value] = [each.id, "All", ""];
  filter(each);
  byId("cases").firstChild.open = true;
  byId("cases").querySelector("summary").focus();
}

function showFilters() {
  for (const [title, test] of statusTests) {
    const total = data.cases.filter(test).length;
    if (total) byId("status").append(new Option(`${title} (${count(total)})`, title));
  }
  byId("tag").append(new Option("All", ""));
  for (const tag of [...new Set(data.cases.flatMap((each) => each.tags))].sort()) byId("tag").append(new Option(tag, tag));
  for (const id of ["search", "status", "tag"]) byId(id).addEventListener("input", () => filter());
  byId("more").addEventListener("click", () => {
    const next = byId("cases").children.length;
    showMore();
    byId("cases").children[next].firstChild.focus();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search")) return;
    event.preventDefault();
    byId("search").focus();
  });
}

byId("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
});
byId("counts").textContent = data.counts;
fill(byId("notes"), {}, data.notes.map((note) => make("li", {}, note)));
byId("weakened").hidden = !data.weakenings.length;
fill(byId("weakened").querySelector("ul"), {}, data.weakenings.map((line) => make("li", {}, line)));
showMetrics();
showChart();
showFilters();
filter();
