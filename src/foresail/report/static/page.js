Plotly.register({
  moduleType: "locale",
  name: "ko",
  format: { dayMonth: "%-m/%-d", dayMonthYear: "%Y년 %-m월 %-d일", month: "%Y.%m", year: "%Y년" },
});

// A chart is drawn once it has a size, so those behind a closed <details> or another choice cost nothing.
const figures = new Map();
const sizes = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (!contentRect.width) continue;
    if (target.data) {
      Plotly.Plots.resize(target);
      continue;
    }
    const { data, layout } = figures.get(target);
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // a finger scrolls the page
    Plotly.newPlot(target, data, layout, { displayModeBar: false, locale: document.documentElement.lang });
  }
});
for (const chart of document.querySelectorAll(".chart")) {
  figures.set(chart, JSON.parse(chart.textContent));
  chart.replaceChildren();
  sizes.observe(chart);
}

// <select data-shows="GROUP"> shows the one element with data-group="GROUP" at the chosen position.
for (const select of document.querySelectorAll("select[data-shows]")) {
  const show = () =>
    document.querySelectorAll(`[data-group="${select.dataset.shows}"]`).forEach((element, position) => {
      element.hidden = position !== select.selectedIndex;
    });
  select.addEventListener("change", show);
  show();
}
