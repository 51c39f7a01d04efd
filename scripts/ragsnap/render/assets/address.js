// The filters and the open cases live in the address, so that a link, a reload and Back all give the same list.
const FILTERS = ["search", "reason", "status", "tag", "origin"];

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const view = { open: fields.getAll("case"), rows: Number(fields.get("rows")) || 0 };
  for (const name of FILTERS) view[name] = fields.get(name) || "";
  return view;
}

function addressOf(view) {
  const fields = new URLSearchParams();
  for (const name of [...FILTERS, "rows"]) if (view[name]) fields.set(name, view[name]);
  for (const id of view.open || []) fields.append("case", id);
  return `#${fields}`;
}

// Typing and opening cases add no steps to the history. Following a link does.
function writeAddress(view) {
  try {
    history.replaceState(null, "", addressOf(view));
  } catch {
    // A sandboxed frame may not change its address, and the list works without.
  }
}

const linkTo = (view, attributes, ...children) => make("a", { href: addressOf(view), ...attributes }, children);
const caseLink = (id, ...children) => linkTo({ open: [id] }, {}, children);

function onAddress(show) {
  addEventListener("hashchange", show);
  // A link to the present address raises no event.
  addEventListener("click", (event) => {
    if (!event.defaultPrevented && location.hash && event.target.closest("a")?.hash === location.hash) show();
  });
  show();
}
