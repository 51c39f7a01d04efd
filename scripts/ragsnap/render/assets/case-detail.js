// An opened case: why it fails, its rank at each stage, and the old ranking beside the new.

function facts(...rows) {
  const told = rows.filter(([, value]) => value);
  return told.length && make("dl", {}, told.map(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));
}

function findingRows(each) {
  return [
    ["What happened", each.fate],
    ["Fails", each.reason && [each.reason, each.since].filter(Boolean).join(", ")],
    ["Why", each.cause],
    ["Blame", each.blame],
    ["Answer moved", each.moves],
    ["Test edited", each.edits?.join("; ")],
    ["Accepted", each.accepted],
    ["Outdated", each.outdated],
    ["Flaky", each.flaky],
    ["Old query", each.before && each.before.query !== each.query && each.before.query],
    ["Scope", each.scope],
    ["Params", each.params],
  ].filter(([, text]) => text);
}

// A cell is "3", or "1 -> 3". Where a stage does not have the document, words stand for the number.
function stageChip(stage, cell) {
  const ranks = [...new Set(cell.split(" -> "))];
  const [before, now] = ranks.map((rank) => (rank === "n/a" ? NaN : Number(rank) || Infinity));
  return make("li", { class: toneOf(before - now) }, make("span", {}, stage), " ", make("b", {}, ranks.join(" → ")));
}

function stages([[, ...names], ...rows], hasBefore) {
  return make("div", { class: "stages" },
    make("h4", {}, "Rank at each stage ",
      hasBefore && make("span", { class: "note" }, `(${data.against.toLowerCase()} → now, where it moved)`)),
    list("", rows, 5, ([doc, ...cells]) => [
      make("span", {}, doc),
      make("ol", {}, cells.map((cell, at) => stageChip(names[at], cell))),
    ]));
}

const oldNames = new Map(data.oldNames);
const isCut = (side) => side.total > side.docs.length;

function movement(doc, at, earlier) {
  const was = earlier.docs.indexOf(oldNames.get(doc) ?? doc);
  if (was === at) return null;
  const unlisted = isCut(earlier) ? `was not in the top ${earlier.docs.length}` : "new";
  return make("span", { class: "note" }, was >= 0 ? `was ${was + 1}` : unlisted);
}

function absentees(side) {
  const MOST = 10;
  const absent = side.grades.filter(([doc, grade]) => grade > 0 && !side.docs.includes(doc));
  return absent.length && make("p", { class: "note absent" },
    isCut(side) ? "Not among these: " : "Not returned: ",
    absent.slice(0, MOST).map(([doc, grade]) => `${doc} (grade ${grade})`).join(", "),
    absent.length > MOST && ` and ${count(absent.length - MOST)} more`);
}

// `drawPassages` takes a place in the ranking. With `earlier`, each document says where it stood there.
function ranking(title, side, drawPassages, earlier) {
  const grades = new Map(side.grades);
  const items = side.docs.map((doc, at) => make("li", { class: grades.get(doc) > 0 ? "relevant" : "" },
    make("div", {},
      make("span", { class: "doc" }, doc),
      grades.has(doc) && badge(`grade ${grades.get(doc)}`, grades.get(doc) > 0 ? "gain" : "quiet"),
      earlier && movement(doc, at, earlier),
      drawPassages(at)),
    at + 1 === side.window && make("p", { class: "edge" }, `must be in the top ${side.window}`)));
  const verdict = side.passed ? badge("passes", "gain") : badge("fails", "loss");
  const isLabelled = side.passed !== null;
  return make("div", { class: "ranking" },
    make("h4", {}, title, " ", isLabelled && verdict),
    make("p", { class: "expects" }, isLabelled ? `Expects ${side.expects}.` : "No labels yet."),
    items.length ? make("ol", {}, items) : note("Nothing was returned."),
    isCut(side) && note(`And ${count(side.total - side.docs.length)} more.`),
    absentees(side));
}

function rankings(each, whole) {
  const { before, after, passages = {} } = each;
  const words = searchWords();
  const drawer = (numbers) => (at) => numbers && passagesOf(numbers[at], words, whole);
  const oldText = passages.before && JSON.stringify(passages.before) !== JSON.stringify(passages.after);
  if (each.isSame && !oldText) {
    return [ranking(`Now, as in the ${data.against.toLowerCase()}`, after, drawer(passages.after))];
  }
  return [
    before && ranking(data.against, before, drawer(passages.before)),
    after && ranking("Now", after, drawer(passages.after), before),
  ];
}

function rankingKey({ before, after, passages, isSame }) {
  const sides = [before, after].filter(Boolean);
  const hasGrades = sides.some((side) => side.grades.length);
  const hasLine = sides.some((side) => side.window && side.window <= side.docs.length);
  return make("p", { class: "note" },
    hasGrades && "A grade is the golden set's label: 0 is not relevant, and higher is better. ",
    hasLine && "Only what stands above the dashed line counts for a pass. ",
    passages && before && !isSame && !passages.before && sentence(data.against === "Base"
      ? "Git has no readable fixture of this case at the base, so there are no old passages."
      : `The baseline keeps no text. \`${data.commands.report}\` reads the old passages from git.`),
    !passages && "Passages are left out to keep the page small.");
}

function detail(each) {
  const isUneven = each.passages?.after?.flat().length && !each.passages.before;
  const columns = make("div", { class: isUneven ? "rankings uneven" : "rankings" }, rankings(each, false));
  const whole = make("input", { type: "checkbox" });
  whole.addEventListener("change", () => columns.replaceChildren(...rankings(each, whole.checked).filter(Boolean)));
  const link = linkTo({ ...view, open: [each.id] }, {}, "Link to this case");
  return make("div", { class: "detail" },
    facts(
      ...findingRows(each).map(([name, text]) => [name, sentence(text)]),
      ["Score", each.scores && `${data.metric} went from ${each.scores[0]} to ${each.scores[1]}.`],
      ["Tags", each.tags?.map((tag) => linkTo({ tag }, { class: "badge quiet" }, tag))]),
    each.stages && stages(each.stages, Boolean(each.before)),
    columns,
    make("div", { class: "detail-foot" },
      rankingKey(each),
      passageNumbers(each).length && make("label", {}, whole, " Whole passages"),
      copier(link, link.href)));
}
