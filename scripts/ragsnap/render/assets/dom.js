// The data, and the pieces that every part of the page is built from.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const toneOf = (delta) => (delta > 0 ? "gain" : delta < 0 ? "loss" : "quiet");
const count = (number) => number.toLocaleString("en");
const capitalized = (text) => (/^[a-z]{2,}\b/.test(text) ? text[0].toUpperCase() + text.slice(1) : text);

// Children that are strings become text nodes, so nothing from a suite is ever parsed as markup.
// Those that are false, 0 or missing are left out.
function fill(node, ...children) {
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function make(tag, attributes, ...children) {
  return fill(withAttributes(document.createElement(tag), attributes), children);
}

function draw(tag, attributes, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

// A sentence whose commands are set as code. Other backticks are a user's text, and stay.
function sentence(text) {
  return text.split(/`((?:make|ragsnap) [^`]+)`/).map((part, at) => (at % 2 ? make("code", {}, part) : part));
}

const note = (text) => make("p", { class: "note" }, sentence(text));
const badge = (text, tone = "quiet") => make("span", { class: `badge ${tone}` }, text);
const card = (id, title, ...children) => make("div", { id, class: "card" }, make("h3", {}, title), children);

function button(text, onClick) {
  const node = make("button", { class: "button", type: "button" }, text);
  if (onClick) node.addEventListener("click", onClick);
  return node;
}

// Makes a control copy the text. Where the browser allows no copying, the text is shown selected.
function copier(control, text) {
  const outcome = make("span", { class: "copied note", role: "status" });
  control.addEventListener("click", async (event) => {
    event.preventDefault();
    try {
      await navigator.clipboard.writeText(text);
      outcome.replaceChildren("Copied");
    } catch {
      const field = make("textarea", { readonly: "", "aria-label": "Text to copy" }, text);
      outcome.replaceChildren("Copy this: ", field);
      field.focus();
      field.select();
    }
  });
  return make("span", { class: "copier" }, control, outcome);
}

// The keyboard goes on from this node, or from its first link.
function focusOn(node) {
  (node.querySelector("a") ?? withAttributes(node, { tabindex: -1 })).focus();
}

// Puts the first items into `holder`, and gives a button that adds more, if there are any.
function showSome(holder, items, first, drawItem) {
  const STEP = 200;
  const more = button("", () => focusOn(add(STEP)));
  function add(many) {
    const shown = holder.children.length;
    fill(holder, items.slice(shown, shown + many).map(drawItem));
    const left = items.length - holder.children.length;
    more.textContent = left > STEP ? `Show ${STEP} more of ${count(left)}` : `Show the other ${count(left)}`;
    more.hidden = !left;
    return holder.children[shown];
  }
  add(first);
  return more;
}

function list(className, items, first, drawItem) {
  const holder = make("ul", { class: className });
  return [holder, showSome(holder, items, first, (item) => make("li", {}, drawItem(item)))];
}

// The first cell of each row names it.
function table([header, ...rows], first = rows.length) {
  const head = make("tr", {}, header.map((cell) => make("th", { scope: "col" }, capitalized(cell))));
  const body = make("tbody", {});
  const more = showSome(body, rows, first, ([name, ...cells]) =>
    make("tr", {}, make("th", { scope: "row" }, name), cells.map((cell) => make("td", {}, cell))));
  return [make("table", {}, make("thead", {}, head), body), more];
}

// Fills a section and lists it in the bar, unless there is nothing to put in it.
function showSection(id, ...children) {
  const section = fill(byId(id), children);
  if (section.children.length === 1) return;
  section.hidden = false;
  byId("sections").append(button(section.firstElementChild.textContent, () => goToSection(id)));
}

// The keyboard's focus comes along, so that Tab goes on from there.
function goToSection(id) {
  byId(id).scrollIntoView();
  withAttributes(byId(id).firstElementChild, { tabindex: -1 }).focus({ preventScroll: true });
}
