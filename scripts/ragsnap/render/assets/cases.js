// A passage is plain and marked pieces in turn. The marked ones are a case's keywords.
const BRIEF = 240;
const folded = (text) => text.normalize("NFKC").toLowerCase();
let foldedPassages = null;

// Whether each passage holds the word, by its number.
function passagesWith(word) {
  foldedPassages ??= data.passages.map((passage) => folded(passage.pieces.join("")));
  return foldedPassages.map((text) => text.includes(word));
}

// The same pieces, with the words of the search marked too.
function withFound(pieces, words) {
  if (!words.length) return pieces;
  const pattern = new RegExp(`(${words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("|")})`, "iu");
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

// A document's passages. Unless they are wanted `whole`, this is a part of the one with most marks.
function passagesOf(numbers, words, whole) {
  const passages = numbers.map((number) => data.passages[number])
    .map(({ page, pieces }) => ({ page, pieces: withFound(pieces, words) }));
  const shown = whole ? passages : passages.sort((a, b) => b.pieces.length - a.pieces.length).slice(0, 1);
  return shown.map(({ page, pieces }) => make("p", { class: whole ? "passage whole" : "passage" },
    page && badge(`page ${page}`),
    (whole ? pieces : shortened(pieces)).map((text, at) => (at % 2 ? make("mark", {}, text) : text))));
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

const originOf = (each) => each.origin || "people";
const totalWith = (status) => data.cases.filter((each) => each.statuses.includes(status)).length;
const passageNumbers = (each) => Object.values(each.passages || {}).flat(2);
const wordsOf = (search) => folded(search).split(/\s+/).filter(Boolean);

function ownText(each) {
  const sides = [each.before, each.after].filter(Boolean).map((side) => [side.query, side.expects, side.docs]);
  const findings = [each.cause, each.blame, each.weakening, each.accepted, each.outdated];
  each.text ??= folded([each.id, each.tags, findings, sides].flat(3).join(" "));
  return each.text;
}

function casesMatching({ search, status, tag, origin }) {
  let found = data.cases.filter((each) =>
    (!status || each.statuses.includes(status))
    && (!tag || each.tags?.includes(tag))
    && (!origin || originOf(each) === origin));
  for (const word of wordsOf(search)) {
    const holders = passagesWith(word);
    const isInPassage = (each) => passageNumbers(each).some((number) => holders[number]);
    found = found.filter((each) => ownText(each).includes(word) || isInPassage(each));
  }
  return found;
}
