// Drawing the charts, and moving about in them by button, finger and keyboard.
const language = document.documentElement.lang;
if (language !== "en") {
  Plotly.register({ moduleType: "locale", name: language, ...JSON.parse(document.getElementById("locale").text) });
}
const ZOOM = 0.6;
const MOVE = 0.3;

function draw(chart, { data, layout }) {
  layout.width = chart.clientWidth;
  chart.point = undefined;
  Plotly.newPlot(chart, data, layout, { displayModeBar: false, locale: language });
}

function fit(chart) {
  const width = chart.clientWidth;
  if (width && chart.waiting) {
    draw(chart, chart.waiting);
    chart.waiting = undefined;
  } else if (width && chart.layout && chart.layout.width !== width) {
    draw(chart, chart); // a mere relayout can leave a legend that has rewrapped over the plot
  }
}

// Times are by the local clock and have no zone, so they are counted as if in UTC.
const isDated = (chart) => chart.layout.xaxis.type === "date";
const toNumber = (x) => (typeof x === "string" ? Date.parse(x.includes(" ") ? `${x.replace(" ", "T")}Z` : x) : x);
const span = (chart) => chart.layout.xaxis.range.map(toNumber);

// Show `scale` times the span `from`, moved on by `shift` of it, but nothing beyond the data.
function view(chart, scale, shift = 0, from = span(chart), centre = 0.5) {
  if (chart.layout.xaxis.autorange) chart.whole = span(chart);
  const [first, last] = (chart.whole ??= span(chart));
  const old = from[1] - from[0];
  const width = Math.max(old * scale, (last - first) / 500);
  if (width >= last - first) return reset(chart);
  const start = Math.min(Math.max(from[0] + (old - width) * centre + width * shift, first), last - width);
  const spell = (x) => (isDated(chart) ? new Date(x).toISOString().slice(0, -1).replace("T", " ") : x);
  return Plotly.relayout(chart, { "xaxis.range": [start, start + width].map(spell) });
}

const reset = (chart) => Plotly.relayout(chart, { "xaxis.autorange": true });

const ACTIONS = {
  in: (chart) => {
    const [start, end] = span(chart);
    const share = chart.point === undefined ? 0.5 : (place(chart, chart.point) - start) / (end - start);
    view(chart, ZOOM, 0, [start, end], Math.min(Math.max(share, 0), 1));
  },
  out: (chart) => view(chart, 1 / ZOOM),
  earlier: (chart) => view(chart, 1, -MOVE),
  later: (chart) => view(chart, 1, MOVE),
  reset,
};

const readable = (chart) => chart.data.filter((trace) => trace.x && (trace.visible ?? true) === true && trace.hoverinfo !== "skip");
const isNamed = (chart) => chart.layout.xaxis.type === "category";
const place = (chart, x) => (isNamed(chart) ? chart.data[0].x.indexOf(x) : toNumber(x));
const plain = (text) => new DOMParser().parseFromString(text, "text/html").body.textContent;

// Go `steps` points along, show the tooltip there, and have a screen reader say its values.
async function read(chart, steps) {
  const traces = readable(chart).sort((a, b) => (a.legendrank ?? 1000) - (b.legendrank ?? 1000));
  const points = [...new Set(traces.flatMap((trace) => trace.x))].filter((x) => x !== null);
  points.sort((a, b) => place(chart, a) - place(chart, b));
  const [start, end] = span(chart);
  const from = chart.point === undefined ? points.findIndex((x) => place(chart, x) >= start) - Math.sign(steps) : points.indexOf(chart.point);
  const x = (chart.point = points[Math.min(Math.max(from + steps, 0), points.length - 1)]);
  const at = place(chart, x);
  if (at < start || at > end) await view(chart, 1, (at - start) / (end - start) - 0.5);
  const values = traces.flatMap((trace) => {
    const y = trace.y[trace.x.indexOf(x)];
    return y === null || y === undefined ? [] : `${trace.name} ${y.toLocaleString("en", { maximumSignificantDigits: 6 })}`;
  });
  chart.parentElement.querySelector("[role=status]").textContent = plain(`${x}: ${values.join(", ")}`);
  Plotly.Fx.hover(chart, { xval: at });
}

function listenToKeys(chart) {
  const keys = { "+": "in", "=": "in", "-": "out", 0: "reset", Escape: "reset" };
  const shifted = { ArrowLeft: "earlier", ArrowRight: "later" };
  const steps = { ArrowLeft: -1, ArrowRight: 1, Home: -1e9, End: 1e9 };
  chart.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const action = (event.shiftKey && shifted[event.key]) || keys[event.key];
    if (action) ACTIONS[action](chart);
    else if (event.key in steps) read(chart, steps[event.key]);
    else return;
    event.preventDefault();
  });
  chart.addEventListener("blur", () => Plotly.Fx.unhover(chart));
}

// Two fingers zoom, and one moves sideways. The style sheet leaves moves up and down to the page.
function listenToFingers(chart) {
  const fingers = new Map();
  let start;
  const grip = () => {
    const [a, b = a] = fingers.values();
    const { left, width } = chart.querySelector(".nsewdrag").getBoundingClientRect();
    return { centre: ((a.x + b.x) / 2 - left) / width, gap: Math.hypot(a.x - b.x, a.y - b.y) || 1 };
  };
  const regrip = () => (start = fingers.size ? { ...grip(), span: span(chart) } : undefined);
  chart.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "touch") return;
    fingers.set(event.pointerId, event);
    regrip();
  });
  chart.addEventListener("pointermove", (event) => {
    if (!fingers.has(event.pointerId)) return;
    fingers.set(event.pointerId, event);
    const { centre, gap } = grip();
    view(chart, start.gap / gap, start.centre - centre, start.span, start.centre);
  });
  for (const kind of ["pointerup", "pointercancel"]) {
    addEventListener(kind, (event) => fingers.delete(event.pointerId) && regrip());
  }
}

// A chart is drawn once it has a size, so those behind a closed <details> or another choice cost nothing.
const charts = document.querySelectorAll(".chart");
const sizes = new ResizeObserver((entries) => entries.forEach(({ target }) => fit(target)));
for (const chart of charts) {
  const frame = chart.parentElement;
  chart.waiting = chart.firstElementChild && JSON.parse(chart.textContent);
  chart.replaceChildren();
  sizes.observe(chart);

  // Plotly would take every drag of a finger, which should scroll the page, and a pinch for a double click.
  const withhold = (event) => event.target.closest(".draglayer") && event.stopPropagation();
  chart.addEventListener("touchstart", withhold, { capture: true, passive: true });

  // Plotly's own menu cannot be reached by keyboard, so the page has a <select> for it.
  const views = chart.waiting?.layout.updatemenus?.[0].buttons;
  delete chart.waiting?.layout.updatemenus;
  frame.querySelector("select")?.addEventListener("change", ({ target }) => Plotly.update(chart, ...views[target.selectedIndex].args));

  if (!frame.querySelector(".tools")) continue;
  for (const button of frame.querySelectorAll("[data-action]")) {
    button.addEventListener("click", () => ACTIONS[button.dataset.action](chart));
  }
  listenToKeys(chart);
  listenToFingers(chart);
}

// The browser lays out the paper without waiting for a redraw, so the page takes the paper's width beforehand.
for (const kind of ["beforeprint", "afterprint"]) {
  addEventListener(kind, () => {
    document.documentElement.classList.toggle("printing", kind === "beforeprint");
    charts.forEach(fit);
  });
}
