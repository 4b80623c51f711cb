// Finding any series, and drawing it from the numbers that packing.py wrote.
// The address names the series, so that Back and a copied link show the same one as the heading does.
if (document.getElementById("every-series")) {
  const { names, labels, times, moments, block, columns, figure } = JSON.parse(document.getElementById("every-series").text);
  const [finder, chosen, steps] = ["finder", "chosen", "steps"].map((id) => document.getElementById(id));
  const [box, note, list] = ["input", "[role=status]", "ul"].map((part) => finder.querySelector(part));
  const PREFIX = "#series=";
  const MOST_MATCHES = 24;
  const FEWEST_WITHOUT_MARKERS = 13;
  const title = (at) => (labels[at] ? `${labels[at]} (${names[at]})`.replace(/\((\(.*\))\)$/, "$1") : names[at]);
  const folded = (text) => text.normalize("NFKC").toLowerCase();
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

  const unpack = async (column, at) => {
    const first = at - (at % block);
    const packed = Uint8Array.from(atob(columns[column][first / block]), (letter) => letter.charCodeAt(0));
    const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const count = (bytes.length - 1) / bytes[0];
    const slots = count / Math.min(block, names.length - first);
    const values = [];
    for (let cell = 0, value = 0; cell < (at - first + 1) * slots; cell++) {
      let code = 0;
      for (let plane = bytes[0] - 1; plane >= 0; plane--) code = code * 256 + bytes[1 + plane * count + cell];
      value += code % 2 ? (code - 1) / 2 : -code / 2;
      values.push(code ? value : null);
    }
    return values.slice(-slots);
  };

  const fixed = (value, decimals) =>
    value === null ? "–" : value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });

  const drawSeries = (time, lines) => {
    const { data, layout } = structuredClone(figure);
    if (lines.final?.every((value, slot) => value === lines.forecast[slot])) lines = { ...lines, final: [] };
    for (const trace of data) {
      const values = lines[trace.meta];
      const shown = [values.findIndex((y) => y !== null), values.findLastIndex((y) => y !== null) + 1];
      trace.x = time.slice(...shown).map((each) => times[each]);
      trace.y = values.slice(...shown);
      if (trace.x.length >= FEWEST_WITHOUT_MARKERS) trace.mode = "lines";
    }
    const [first, last] = [time.find((each) => each !== null), time.at(-1)].map((each) => times[each]);
    layout.shapes = layout.shapes.filter(({ x0, x1 }) => x1 > first && x0 <= last);
    layout.shapes.forEach((shape, position) => (shape.showlegend = !position));
    draw(chosen.querySelector(".chart"), { data: data.filter((trace) => trace.x.length), layout });
  };

  const listSteps = (time, lines, decimals) => {
    const [, ...heads] = steps.tHead.rows[0].cells;
    const rows = time.flatMap((each, slot) => {
      if (lines.forecast[slot] === null) return [];
      const cell = (line) => fixed(lines[line][slot], Math.max(decimals, 0));
      const range = (level) => steps.dataset.range.replace("{low}", cell(`lo${level}`)).replace("{high}", cell(`hi${level}`));
      const texts = [moments[each], ...heads.map(({ dataset }) => (dataset.level ? range(dataset.level) : cell(dataset.line)))];
      const row = element("tr");
      row.append(...texts.map((textContent) => element("td", { textContent })));
      return row;
    });
    steps.tBodies[0].replaceChildren(...rows);
  };

  const addressed = () => names.indexOf(new URLSearchParams(location.hash.slice(1)).get("series"));
  const usual = Math.max(names.indexOf(chosen.dataset.first), 0);

  const show = async () => {
    box.value = "";
    search();
    const address = location.hash;
    const at = addressed() < 0 ? usual : addressed();
    const unpacked = await Promise.all(Object.keys(columns).map(async (column) => [column, await unpack(column, at)]));
    if (address !== location.hash) return;
    const { time, decimals: [decimals], scores, ...lines } = Object.fromEntries(unpacked);
    for (const line in lines) lines[line] = lines[line].map((value) => value && value / 10 ** decimals);
    chosen.querySelector("h3").textContent = title(at);
    document.getElementById("scores").hidden = scores.every((score) => score === null);
    chosen.querySelectorAll("[data-score]").forEach((span, position) => {
      span.textContent = scores[position] === null ? "–" : `${fixed(scores[position] / 10, 1)}%`;
    });
    for (const periods of chosen.querySelectorAll("[data-series]")) periods.hidden = periods.dataset.series !== names[at];
    listSteps(time, lines, decimals);
    drawSeries(time, lines);
    if (addressed() >= 0) {
      chosen.querySelector("h3").focus({ preventScroll: true });
      finder.scrollIntoView();
    }
  };

  // Every word must occur in the id or the label. An exact match comes first, then those that start so, then by size.
  let index;
  const search = () => {
    const asked = folded(box.value).trim();
    const ranks = [[], [], []];
    if (asked) {
      const parts = asked.split(/\s+/);
      index ??= names.map((name, at) => `\n${folded(name)}\n${folded(labels[at])}\n`);
      index.forEach((text, at) => {
        if (!parts.every((part) => text.includes(part))) return;
        ranks[text.includes(`\n${asked}\n`) ? 0 : text.includes(`\n${asked}`) ? 1 : 2].push(at);
      });
    }
    const matches = ranks.flat();
    const more = matches.length - MOST_MATCHES;
    note.textContent = more > 0 ? note.dataset.more.replace("{count}", fixed(more, 0)) : asked && !matches.length ? note.dataset.none : "";
    list.replaceChildren(
      ...matches.slice(0, MOST_MATCHES).map((at) => {
        const item = element("li");
        item.append(element("a", { href: PREFIX + encodeURIComponent(names[at]), textContent: title(at) }));
        return item;
      }),
    );
  };

  box.addEventListener("input", search);
  box.addEventListener("keydown", ({ key, isComposing }) => key === "Enter" && !isComposing && list.querySelector("a")?.click());
  document.querySelector(".jump").addEventListener("click", () => {
    box.focus();
    finder.scrollIntoView();
  });
  // A sandboxed frame may not follow a link, even within its own page.
  addEventListener("click", (event) => {
    const { hash } = event.target;
    if (!hash?.startsWith(PREFIX) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (hash !== location.hash) history.pushState(null, "", location.href.split("#")[0] + hash);
    show();
  });
  addEventListener("popstate", show);
  show();
}
