// The list of cases, drawn a page at a time, and its filters.
const PAGE_SIZE = 50;
const MARKS = ["removed", "weakened", "faulty", "answerMoved", "flaky"];
let view = readAddress();

const searchWords = () => wordsOf(view.search);
const figureOf = (each) => make("span", { class: `figure ${toneOf(each.delta)}` }, each.figure);

function stateBadge(each) {
  return badge(...data.statuses[each.statuses[0]]);
}

function marks(each) {
  const others = each.statuses.slice(1);
  return [
    MARKS.filter((status) => others.includes(status)).map((status) => badge(...data.statuses[status])),
    each.statuses[0] !== "acceptedFailure" && each.since && badge("Still fails", "loss"),
    each.origin && badge(each.origin === "generated" ? "Draft, model-labelled" : "Draft"),
  ];
}

function row(each) {
  const hint = each.fate || each.cause || each.outdated;
  const node = make("details", { class: "case", "data-id": each.id }, make("summary", {},
    make("span", { class: "state" }, stateBadge(each)),
    make("span", { class: "title" }, make("b", {}, each.id), " ", each.query, " ", marks(each)),
    figureOf(each),
    hint && make("span", { class: "hint" }, sentence(hint)),
    matchesOf(each, searchWords())));
  const open = () => node.children.length === 1 && node.append(detail(each));
  if (view.open.includes(each.id)) {
    open();
    node.open = true;
  }
  node.addEventListener("toggle", () => {
    if (!node.isConnected || node.open === view.open.includes(each.id)) return;
    open();
    view.open = node.open ? [...view.open, each.id] : view.open.filter((id) => id !== each.id);
    writeAddress(view);
  });
  return node;
}

function drawList() {
  const matching = casesMatching(view);
  const page = matching.slice(0, Math.max(PAGE_SIZE, view.rows));
  // A linked case may stand thousands of rows down. It goes on top instead.
  const linked = [...new Set(view.open)].map((id) => casesById.get(id)).filter((each) => each && !page.includes(each));
  const unknown = view.open.filter((id) => !casesById.has(id));
  byId("cases").replaceChildren();
  fill(byId("cases"),
    unknown.map((id) => make("p", { class: "empty" }, `This report has no case named "${id}".`)),
    [...linked, ...page].map(row),
    !matching.length && make("p", { class: "empty" }, "No case matches. ",
      linkTo({ rows: PAGE_SIZE }, {}, "Clear the filters")));
  byId("more").hidden = page.length === matching.length;
  const shown = byId("more").hidden ? "" : `, the first ${count(page.length)} shown`;
  const [some, all] = [matching, data.cases].map((rows) => count(rows.filter(isCase).length));
  const settings = matching.every(isCase) ? "" : ", and the check itself";
  byId("matches").textContent = `${some} of ${all} cases${settings}${shown}`;
}

function change(parts) {
  view = { ...view, ...parts };
  writeAddress(view);
  drawList();
}

function showMore() {
  const rows = Math.max(PAGE_SIZE, view.rows);
  change({ rows: rows + PAGE_SIZE });
  rowOf(casesMatching(view)[rows].id).firstChild.focus();
}

const rowOf = (id) => [...byId("cases").children].find((node) => node.dataset.id === id);

function showAddress() {
  view = readAddress();
  for (const name of FILTERS) {
    byId(name).value = view[name];
    // A link from another run may name a choice that this one lacks.
    if (byId(name).value !== view[name]) byId(name).value = view[name] = "";
  }
  drawList();
  const target = rowOf(view.open[view.open.length - 1] ?? null);
  if (target) {
    target.scrollIntoView();
    target.firstChild.focus({ preventScroll: true });
  } else if (addressOf(view) !== "#") {
    goToSection("list");
  }
}

// `choices` are pairs of a value and its title.
function offer(name, choices) {
  fill(byId(name), new Option("All", ""), choices.map(([value, title]) => new Option(title, value)));
  byId(name).parentElement.hidden = !choices.length;
}

function offerFilters() {
  const reasons = data.problem ? [] : data.account.reasons;
  offer("reason", reasons.map(({ text }, at) => [at + 1, capitalized(text)]));
  const statuses = Object.keys(data.statuses).filter(totalWith);
  offer("status", statuses.map((status) => [status, `${data.statuses[status][0]} (${count(totalWith(status))})`]));
  offer("tag", [...new Set(data.cases.flatMap((each) => each.tags || []))].sort().map((tag) => [tag, tag]));
  const origins = new Set(data.cases.map(originOf));
  offer("origin", origins.size > 1 ? Object.entries(ORIGINS).filter(([origin]) => origins.has(origin)) : []);
  for (const name of FILTERS) {
    byId(name).addEventListener("input", () => change({ [name]: byId(name).value, open: [], rows: 0 }));
  }
}

function showKey() {
  const hasFigures = data.cases.some((each) => each.delta);
  const withPassages = data.passagesByCase.length;
  fill(byId("figure-head"), hasFigures && `Change in ${data.metric}`);
  fill(byId("key"),
    hasFigures && `${data.metric} scores a ranking from 0 to 1, so -1.000 is a fall from the best score to none. `,
    withPassages < data.cases.length && `Only the first ${count(withPassages)} have passages to read and search.`);
}

function showCases() {
  showSection("list");
  offerFilters();
  showKey();
  byId("more").addEventListener("click", showMore);
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search")) return;
    event.preventDefault();
    byId("search").focus();
  });
  onAddress(showAddress);
}

byId("theme").addEventListener("click", switchTheme);
if (data.problem) fill(byId("summary"), make("p", { id: "problem", class: "card" }, sentence(data.problem)));
else showAccount(data.account);
if (data.account) {
  fill(byId("summary"), statusChips());
  showReview();
  showChanges();
  showFigures();
  showCases();
}
