// The first screen, what to review, and what changed around the results.
const OUTCOMES = ["failing", "passing", "unlabelled"];
const NO_NEWS = [...OUTCOMES, "same", "shuffled"];

function statusChips() {
  const statuses = data.against ? Object.keys(data.statuses).filter((each) => !NO_NEWS.includes(each)) : OUTCOMES;
  const chips = statuses.filter(totalWith).map((status) => {
    const [title, tone] = data.statuses[status];
    return linkTo({ status }, { class: `chip ${tone}` }, `${title} `, make("b", {}, count(totalWith(status))));
  });
  return chips.length && make("p", { id: "chips" }, chips);
}

// Each reason is a link to its cases. One that the headline gives becomes a link there, and the others are listed.
function reasonLinks(reasons) {
  let rest = byId("headline").firstChild;
  const others = [];
  reasons.forEach(({ text }, at) => {
    const link = linkTo({ reason: at + 1 }, {});
    const start = rest.data.indexOf(text);
    if (start < 0) return others.push(fill(link, capitalized(text)));
    const words = rest.splitText(start);
    rest = words.splitText(text.length);
    words.replaceWith(link);
    link.append(words);
  });
  return others.length && make("div", { id: "reasons" }, list("", others, 5, (link) => link));
}

// The next step should stay in sight, so a long account is brief. Each case has its cause.
function deed([title, rows], isBrief) {
  return [
    make("h2", {}, sentence(title)),
    list("questions", rows, isBrief ? 3 : rows.length, ([id, question, fate, cause]) => [
      caseLink(id, question),
      make("div", {}, make("p", {}, fate), cause && !isBrief && note(`Why: ${cause}`)),
    ]),
  ];
}

function nextStep(step, acceptLines) {
  const lines = acceptLines.map((line) => `${line}the reason\n`).join("");
  return make("div", { id: "next", class: "card" },
    make("p", {}, sentence(step)),
    lines && [
      note("Or commit these lines as a .txt file in cases/accept, with your own reason after each colon:"),
      make("pre", { tabindex: 0 }, lines),
      copier(button("Copy the lines"), lines),
    ]);
}

function showAccount({ reasons, caveats, groups, remarks, nextStep: step, acceptLines }) {
  const lines = (id, texts) => texts.length && make("ul", { id }, texts.map((text) => make("li", {}, sentence(text))));
  const isBrief = groups.flatMap(([, rows]) => rows).length > 4;
  fill(byId("summary"),
    reasonLinks(reasons),
    lines("caveats", caveats),
    groups.length && make("div", { id: "deeds", class: "card" },
      list("deeds", groups, 4, (group) => deed(group, isBrief))),
    lines("remarks", remarks),
    step && nextStep(step, acceptLines));
}

// For each status that a reviewer should read: the title of its list, what that means, and what to say of a case.
const REVIEW = {
  accepted: ["Accepted in this change", "Each of these would fail the check if nobody had accepted it.",
    (each) => [each.fate, reasonOf(each)]],
  acceptedFailure: ["Failing because their loss was accepted", "These guard little. Mend each, or give it a new label.",
    (each) => [`Failing ${each.since}.`, reasonOf(each), make("span", { class: "note" }, each.reason)]],
  weakened: ["Tests that were eased or removed", "These ask less than before, so each needs a reason.",
    (each) => [each.fate]],
  answerMoved: ["Answers that moved", "Each is tested on its new page from now on.", (each) => [each.moves, each.fate]],
  faulty: ["Faults in the passages", "A reader would get these passages, whatever their rank.", (each) => [each.fate]],
  outdated: ["Outdated drafts", "An edit removed words that these were drafted from.", (each) => [each.outdated]],
  flaky: ["Flaky cases", "These both passed and failed within one recording.", (each) => [each.flaky]],
};
const DOCUMENT_TONES = { added: "gain", removed: "loss", edited: "warn", renamed: "quiet" };
const paragraphs = (lines) => lines.map((line) => make("p", {}, line));
const reasonOf = (each) => [make("span", { class: "quiet" }, "Reason: "), each.accepted];

function questionLink(each) {
  const { id, query } = each;
  return caseLink(id, isCase(each) && query ? `"${query}" (${id})` : query || id);
}

function reviewCard([status, [title, meaning, linesOf]]) {
  const cases = casesMatching({ status, search: "" });
  return cases.length && card(status, `${title} (${count(cases.length)})`,
    list("questions", cases, 10, (each) => [questionLink(each), make("div", {}, paragraphs(linesOf(each)))]),
    note(meaning));
}

function removedTextCard(sections) {
  const answeredFirst = [...sections].sort((a, b) => b[2].length - a[2].length);
  return card("removedText", `Text that is on no page any more (${count(sections.length)})`,
    list("questions", answeredFirst, 10, ([doc, heading, ids]) => [
      make("span", {}, heading ? `"${heading}" in ${doc}` : `The start of ${doc}`),
      make("div", {}, ids.length
        ? paragraphs(ids.map((id) => ["It answered ", questionLink(casesById.get(id))]))
        : note("No question is known to have needed it.")),
    ]));
}

function showReview() {
  showSection("review",
    Object.entries(REVIEW).map(reviewCard),
    data.removedText.length && removedTextCard(data.removedText));
}

function documentsCard(documents) {
  return card("documents", `Documents (${count(documents.length)})`,
    list("documents", documents, 8, ([kind, id, was]) => [
      badge(kind, DOCUMENT_TONES[kind]),
      make("span", {}, was && `${was} → `, linkTo({ search: `"${id}"` }, { title: "Show the cases that name it" }, id)),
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
