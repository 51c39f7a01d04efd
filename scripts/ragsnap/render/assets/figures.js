// The means, and their breakdown by tag and by who wrote the cases.

// The change as a dot and its interval as a line, on a scale that runs `reach` to either side of zero.
function intervalPlot({ delta, interval }, reach) {
  const x = (value) => 40 + (36 * value) / reach;
  return draw("svg", { width: 80, height: 16, class: toneOf(delta), "aria-hidden": "true" },
    draw("line", { x1: 40, x2: 40, y1: 0, y2: 16, class: "axis" }),
    interval && draw("line", { x1: x(interval[0]), x2: x(interval[1]), y1: 8, y2: 8, "stroke-width": 2 }),
    draw("circle", { cx: x(delta), cy: 8, r: 3 }));
}

function comparedTable(metrics) {
  const reach = Math.max(1e-9, ...metrics.flatMap((metric) => metric.interval || [metric.delta]).map(Math.abs));
  const rows = metrics.map((metric) => {
    const [name, before, after, change, interval, ...rest] = metric.cells;
    return [
      name === data.metric ? [make("b", {}, name), " ", badge("gate")] : name,
      before,
      after,
      make("b", { class: toneOf(metric.delta) }, change),
      make("span", { class: "interval" }, interval, intervalPlot(metric, reach)),
      ...rest,
    ];
  });
  const header = ["Metric", data.against, "Now", "Change", "95% interval", "p", "Won/lost/tied"];
  return make("div", { class: "compared" }, table([header, ...rows]));
}

function tagsCard([header, ...rows]) {
  const linked = rows.map(([tag, ...cells]) => [linkTo({ tag }, {}, tag), ...cells]);
  return card("tags", "By tag", table([header, ...linked], 6));
}

function originsCard(rows) {
  return card("origins", "People's cases and drafts", table(rows), note("Nobody has reviewed a draft yet."));
}

function uncoveredCard(docs) {
  return card("uncovered", `Documents that no case expects (${count(docs.length)})`,
    list("", docs, 6, (doc) => doc),
    note(`The gate would not notice their loss. \`${data.commands.draft}\` writes cases for them.`));
}

function showFigures() {
  const { compared, means, remarks, origins, tags, trend, uncovered } = data.figures;
  if (!means.length) return;
  const meansTable = compared.length ? comparedTable(compared) : table([["Metric", "Now"], ...means]);
  const meansCard = card("metrics", "Means", meansTable, note(remarks.join(" ")));
  // A comparison needs a row of its own.
  showSection("figures",
    compared.length && make("div", { class: "columns lead" }, meansCard, chartCard()),
    make("div", { class: "columns" },
      !compared.length && meansCard,
      trend.length > 1 && trendCard(trend),
      origins.length && originsCard(origins),
      tags.length > 1 && tagsCard(tags),
      uncovered.length && uncoveredCard(uncovered)));
}

// A bar for each case whose score changed. Each bar is a link to its case.
const MOST_BARS = 80;

function evenlySpaced(items, most) {
  if (items.length <= most) return items;
  return Array.from({ length: most }, (_, at) => items[Math.round((at * (items.length - 1)) / (most - 1))]);
}

// `depth` gives a value's distance from the chart's top, in percent.
function bar(each, depth, readout) {
  const label = `${each.id}: ${each.figure}`;
  const shape = make("span", {});
  shape.style.top = `${depth(Math.max(0, each.delta))}%`;
  shape.style.height = `${Math.abs(depth(each.delta) - depth(0))}%`;
  const link = linkTo({ open: [each.id] }, { class: toneOf(each.delta), "aria-label": label, tabindex: -1 }, shape);
  for (const event of ["focus", "pointerenter"]) link.addEventListener(event, () => (readout.textContent = label));
  return link;
}

// The chart is one stop for Tab, and the arrow keys move within it.
function steerByArrows(bars) {
  let current = 0;
  bars[0].tabIndex = 0;
  bars.forEach((link, at) => link.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: bars.length - 1 }[event.key];
    if (!bars[next] || event.altKey || event.metaKey) return;
    event.preventDefault();
    bars[current].tabIndex = -1;
    current = next;
    bars[current].tabIndex = 0;
    bars[current].focus();
  }));
}

function chartCard() {
  const moved = data.cases.filter((each) => each.delta).sort((a, b) => a.delta - b.delta);
  if (!moved.length) return null;
  const [worst, best] = [moved[0], moved[moved.length - 1]];
  const [top, bottom] = [Math.max(0, best.delta), Math.min(0, worst.delta)];
  const depth = (value) => (100 * (top - value)) / (top - bottom);
  const readout = make("p", { class: "readout", "aria-hidden": "true" }, "Choose a bar to open its case.");
  const bars = evenlySpaced(moved, MOST_BARS).map((each) => bar(each, depth, readout));
  steerByArrows(bars);

  const zero = make("hr", {});
  zero.style.top = `${depth(0)}%`;
  const losses = moved.filter((each) => each.delta < 0).length;
  const sampled = bars.length < moved.length ? ` The bars are ${bars.length} evenly spaced cases.` : "";
  return card("chart", `Change in ${data.metric} by case`,
    make("div", { class: "plot" },
      make("div", { class: "scale" },
        make("span", {}, top ? best.figure : "0"),
        make("span", {}, bottom ? worst.figure : "0")),
      make("div", { class: "bars", role: "group", "aria-label": "Cases from worst to best. Use the arrow keys." },
        bars, zero)),
    readout,
    note(`${count(losses)} lost, ${count(moved.length - losses)} gained.${sampled}`));
}

// The gate's metric at each commit of the baseline.

function trendPlot(points) {
  const sorted = [...points].sort((a, b) => a.mean - b.mean);
  const [low, high] = [sorted[0], sorted[sorted.length - 1]];
  const isFlat = low.meanText === high.meanText;
  const x = (at) => `${2 + (96 * at) / (points.length - 1)}%`;
  const y = (point) => `${isFlat ? 50 : 6 + (88 * (high.mean - point.mean)) / (high.mean - low.mean)}%`;
  const relabelled = (point) => (point.labelsChanged ? "relabelled" : "");

  const lines = points.slice(1).map((point, at) =>
    draw("line", { x1: x(at), y1: y(points[at]), x2: x(at + 1), y2: y(point), class: relabelled(point) }));
  const dots = points.map((point, at) =>
    draw("circle", { cx: x(at), cy: y(point), r: 4, class: `${relabelled(point)} ${point.commit ? "" : "now"}` },
      draw("title", {}, `${point.date} ${point.subject}: ${point.meanText}`)));
  const last = points[points.length - 1];
  return make("div", { class: "plot" },
    make("div", { class: "scale" }, (isFlat ? [high] : [high, low]).map((point) => make("span", {}, point.meanText))),
    draw("svg", { role: "img", "aria-label": `From ${points[0].meanText} to ${last.meanText}` }, lines, dots),
    make("div", { class: "dates" }, make("span", {}, points[0].date), make("b", {}, `now ${last.meanText}`)));
}

function trendTable(points) {
  const rows = [...points].reverse().map((point) => [
    [
      point.subject,
      make("span", { class: "note" }, point.commit && ` ${point.commit}, ${point.date} `),
      point.labelsChanged && badge("labels changed", "warn"),
    ],
    point.meanText,
    point.passed,
  ]);
  return make("details", {}, make("summary", {}, "Each point"), table([["Commit", data.metric, "Passed"], ...rows]));
}

function trendCard(points) {
  return card("trend", `Trend of ${data.metric}`,
    trendPlot(points),
    note("A point for each commit of the baseline, up to these results."
      + (points.some((point) => point.labelsChanged)
        ? " A dashed step is where cases or labels changed, so its ends do not measure the same thing."
        : "")),
    trendTable(points));
}
