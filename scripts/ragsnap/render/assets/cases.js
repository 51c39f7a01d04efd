// A passage is plain and marked pieces in turn. The marked ones are a case's keywords.
const BRIEF = 240;
const plain = (text) => text.normalize("NFKC").replace(/[‘’]/g, "'").replace(/[“”„«»]/g, '"').replace(/\s+/g, " ");
const folded = (text) => plain(text).toLowerCase();
let foldedPassages = null;

// Whether each passage holds the word, by its number.
function passagesWith(word) {
  foldedPassages ??= data.passages.map((passage) => folded(passage.pieces.join("")));
  return foldedPassages.map((text) => text.includes(word));
}

// The same pieces, with the words of the search marked too.
function withFound(pieces, words) {
  if (!words.length) return pieces;
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const pattern = new RegExp(`(${escaped.join("|").replace(/ /g, "\\s+").replace(/'/g, "['‘’]")})`, "iu");
  return pieces.flatMap((piece, at) => (at % 2 ? piece : piece.split(pattern)));
}

// Keeps the marks and a little around each.
function shortened(pieces) {
  const room = pieces.length === 1 ? BRIEF : BRIEF / 3;
  return pieces.map((piece, at) => {
    const [head, tail] = [at > 0 || pieces.length === 1 ? room : 0, at < pieces.length - 1 ? room : 0];
    const letters = [...piece];
    if (at % 2 || letters.length <= head + tail) return piece;
    // A word that the cut runs through is dropped, unless the text has no spaces near it.
    const start = letters.slice(0, head).join("").replace(/\s\S{0,20}$/, "");
    const end = letters.slice(letters.length - tail).join("").replace(/^\S{0,20}\s/, "");
    return `${start}\u00a0… ${end}`;
  });
}

const marked = (pieces) => pieces.map((text, at) => (at % 2 ? make("mark", {}, text) : text));

// A document's passages. Unless they are wanted `whole`, this is a part of the one with most marks.
function passagesOf(numbers, words, whole) {
  const passages = numbers.map((number) => data.passages[number])
    .map(({ page, pieces }) => ({ page, pieces: withFound(pieces, words) }));
  const shown = whole ? passages : passages.sort((a, b) => b.pieces.length - a.pieces.length).slice(0, 1);
  return shown.map(({ page, pieces }) => make("p", { class: whole ? "passage whole" : "passage" },
    page && badge(`page ${page}`),
    marked(whole ? pieces : shortened(pieces))));
}

// The cases, and which of them a view of the list shows.
const casesById = new Map(data.cases.map((each) => [each.id, each]));
const ORIGINS = { people: "People", extracted: "Drafts, extracted", generated: "Drafts, model-labelled" };

data.cases.forEach((each, at) => {
  // The data has only that part of the old side which differs.
  each.isSame = Boolean(each.before) && !Object.keys(each.before).length;
  each.before &&= { ...each.after, ...each.before };
  each.passages = data.passagesByCase[at];
});

// One row may stand for the check's own settings.
const isCase = (each) => each.id !== "(suite)";
const originOf = (each) => each.origin || "people";
const totalWith = (status) => data.cases.filter((each) => each.statuses.includes(status)).length;
const passageNumbers = (each) => Object.values(each.passages || {}).flat(2);

// What stands between double quotes is one phrase. Any other quote around a word is left out.
function wordsOf(search) {
  const found = folded(search).replace(/\\"/g, '"').match(/"[^"]*"|[^ "]+/g) ?? [];
  return found.map((word) => word.replace(/^["'` ]+|["'` ]+$/g, "")).filter(Boolean);
}

// All of a case that the search reads, but for its passages: pairs of a name and a text.
function fieldsOf(each) {
  const sides = [["now", each.after], ["before", each.before]].filter(([, side]) => side);
  return [
    ["Question", `${each.query ?? ""} (${each.id})`],
    ...(each.tags ?? []).map((tag) => ["Tag", tag]),
    ...sides.map(([, side]) => ["Expects", side.expects]),
    ...findingRows(each),
    ...sides.flatMap(([when, side]) => side.docs.map((doc, at) => [`Result ${at + 1} ${when}`, doc])),
  ];
}

function passageFieldsOf(each) {
  return ["after", "before"].flatMap((side) => (each.passages?.[side] ?? []).flatMap((numbers, at) =>
    numbers.map((number) => [
      `${side === "after" ? "Passage" : "Old passage"} of ${each[side]?.docs[at]}`,
      data.passages[number].pieces.join(""),
    ])));
}

// For each word, the first place that has it.
function matchesOf(each, words) {
  const fields = words.length ? [...fieldsOf(each), ...passageFieldsOf(each)] : [];
  const places = new Set(words.map((word) => fields.find(([, text]) => folded(text).includes(word))));
  return [...places].filter(Boolean).map(([name, text]) =>
    make("span", { class: "match" }, `${name}: `, marked(shortened(withFound([plain(text)], words).slice(0, 7)))));
}

function casesMatching({ search, reason, status, tag, origin }) {
  const inReason = reason && new Set(data.account.reasons[reason - 1].cases);
  let found = data.cases.filter((each) =>
    (!reason || inReason.has(each.id))
    && (!status || each.statuses.includes(status))
    && (!tag || each.tags?.includes(tag))
    && (!origin || originOf(each) === origin));
  for (const word of wordsOf(search)) {
    const holders = passagesWith(word);
    found = found.filter((each) => {
      each.text ??= fieldsOf(each).map(([, text]) => folded(text)).join("\n");
      return each.text.includes(word) || passageNumbers(each).some((number) => holders[number]);
    });
  }
  return found;
}
