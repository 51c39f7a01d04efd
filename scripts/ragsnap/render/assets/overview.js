// The first screen, what to review, and what changed around the results.
const NEWS = [
  "newlyFailing", "addedFailing", "acceptedLoss", "weakened", "removed", "outdated", "slipped", "flaky", "changed",
  "fixed", "moved", "added", "accepted", "known",
];
const OUTCOMES = ["failing", "passing", "unlabelled"];

function statusChips() {
  const chips = (data.against ? NEWS : OUTCOMES).filter(totalWith).map((status) => {
    const { title, tone } = data.statuses[status];
    return linkTo({ status }, { class: `chip ${tone}` }, `${title} `, make("b", {}, count(totalWith(status))));
  });
  return chips.length && make("p", { id: "chips" }, chips);
}

function worstCase(each) {
  return card("worst", "Worst case",
    make("p", { class: "worst-title" }, stateBadge(each), caseLink(each.id, each.id), figureOf(each)),
    make("p", { class: "query" }, each.query, " ", marks(each)),
    findings(each));
}

function showSummary() {
  const { reasons, remarks, worst, nextStep, warnings } = data.summary;
  fill(byId("summary"),
    reasons.length && make("ul", { id: "reasons" }, reasons.map((text) => make("li", {}, capitalized(text)))),
    make("div", { id: "remarks" }, remarks.map((text) => make("p", {}, text))),
    statusChips(),
    worst && worstCase(casesById.get(worst)),
    card("next", "Next step", make("p", {}, sentence(nextStep))),
    warnings.length && make("ul", { id: "warnings" },
      warnings.map((text) => make("li", {}, make("b", {}, "Warning "), sentence(text)))));
}

// The title of each list to review, and what it means.
const REVIEW = {
  accepted: ["Accepted losses", "These got worse. They were accepted, so the gate lets them through."],
  weakened: ["Weakened", "A weakening asks less than before. The gate fails on it until it is accepted with a note."],
  outdated: ["Outdated drafts", "An edit removed words that these were drafted from. That is no loss."],
  flaky: ["Flaky cases", "These both passed and failed within one recording."],
};
const DOCUMENT_TONES = { added: "gain", removed: "loss", edited: "warn", renamed: "quiet" };
const paragraphs = (lines) => lines.map((line) => make("p", {}, line));

function showReview() {
  showSection("review", Object.entries(REVIEW).map(([id, [title, meaning]]) =>
    data.review[id].length && card(id, `${title} (${count(data.review[id].length)})`,
      list("review", data.review[id], 10, ({ subject, isCase, lines }) => [
        isCase ? caseLink(subject, subject) : make("b", {}, capitalized(subject)),
        make("div", {}, paragraphs(lines)),
      ]),
      note(meaning))));
}

function documentsCard(documents) {
  return card("documents", `Documents (${count(documents.length)})`,
    list("documents", documents, 8, ({ kind, id, was }) => [
      badge(kind, DOCUMENT_TONES[kind]),
      make("span", {}, was && `${was} → `, linkTo({ search: id }, { title: "Show the cases that name it" }, id)),
    ]));
}

function blameCard({ table: [header, ...rows], doubts }) {
  const toned = rows.map(([name, delta, ...rest]) =>
    [name, make("span", { class: toneOf(Number(delta)) }, delta), ...rest]);
  return card("blame", "Blame: what each change cost or won",
    table([header, ...toned], 8),
    note("Each change was undone in turn while the others stayed."),
    doubts.map((text) => make("p", { class: "note warn" }, sentence(text))));
}

function showChanges() {
  const { notes, documents, blame } = data.changes;
  showSection("changes",
    (notes.length || documents.length) && make("div", { class: "columns lead" },
      notes.length && make("ul", { id: "setup", class: "card" }, notes.map((text) => make("li", {}, text))),
      documents.length && documentsCard(documents)),
    blame && blameCard(blame));
}
