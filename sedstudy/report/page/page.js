const GLYPHS = { circle: "●", square: "■", diamond: "◆", "triangle-up": "▲", "triangle-down": "▼", star: "★", x: "✖" };
const DASHES = { solid: "", dash: "6 4", dot: "2 3", dashdot: "6 3 2 3" };

function swatch({ line, marker }) {
  const stroke = line.dash ? `<path d="M0 8H28" stroke="${line.color}" stroke-width="${line.width}" stroke-dasharray="${DASHES[line.dash]}"/>` : "";
  const glyph = marker.symbol ? `<text x="14" y="13" text-anchor="middle" fill="${marker.color}">${GLYPHS[marker.symbol]}</text>` : "";
  return `<svg width="28" height="16" aria-hidden="true">${stroke}${glyph}</svg>`;
}

for (const figure of document.querySelectorAll("figure")) {
  const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
  const plot = figure.querySelector(".plot");
  figure.querySelectorAll("figcaption button").forEach((button, index) => {
    button.insertAdjacentHTML("afterbegin", swatch(data[index]));
    button.addEventListener("click", () => {
      const visible = button.ariaPressed !== "true";
      button.ariaPressed = String(visible);
      Plotly.restyle(plot, { visible }, index);
    });
  });
  const modeBarButtons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
  Plotly.newPlot(plot, data, layout, { responsive: true, displaylogo: false, modeBarButtons });
}

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "descending" ? 1 : -1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
    // Empty cells go last either way.
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
    return sign * (a.dataset.value && b.dataset.value ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent));
  });
  body.append(...rows);
}

for (const header of document.querySelectorAll("th")) header.addEventListener("click", () => sortBy(header));
