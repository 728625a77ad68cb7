const GLYPHS = { circle: "●", square: "■", diamond: "◆", "triangle-up": "▲", "triangle-down": "▼", star: "★", x: "✖" };
const DASHES = { solid: "", dash: "6 4", dot: "2 3", dashdot: "6 3 2 3" };
const BLACK = "#000000";
const cards = JSON.parse(document.getElementById("cards").textContent);
const downloads = JSON.parse(document.getElementById("downloads").textContent);

// Users' text only ever goes in as text.
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function showTrial(number) {
  const card = cards[number];
  const list = (lines) => element("ul", ...lines.map((line) => element("li", line)));
  const commands = element("dl");
  commands.className = "commands";
  for (const [purpose, line] of Object.entries(card.commands)) {
    commands.append(element("dt", purpose), element("dd", element("code", line)));
  }
  const dialog = document.getElementById("trial");
  dialog.querySelector("div").replaceChildren(
    element("h2", `Trial ${number}`),
    element("h3", "Settings"), list(card.settings),
    element("h3", "Runs"), list(card.runs),
    commands,
  );
  dialog.showModal();
}

// Charts

function swatch({ line, marker }) {
  const stroke = line.dash ? `<path d="M0 8H28" stroke="${line.color}" stroke-width="${line.width}" stroke-dasharray="${DASHES[line.dash]}"/>` : "";
  const glyph = marker.symbol ? `<text x="14" y="13" text-anchor="middle" fill="${marker.color}">${GLYPHS[marker.symbol]}</text>` : "";
  return `<svg width="28" height="16" aria-hidden="true">${stroke}${glyph}</svg>`;
}

function draw(figure) {
  const theme = getComputedStyle(document.documentElement);
  const [ink, lines] = ["--ink", "--line"].map((name) => theme.getPropertyValue(name).trim());
  const inInk = (key, value) => (key === "color" && value === BLACK ? ink : value);
  const { data, layout } = JSON.parse(figure.querySelector("script").textContent, inInk);
  layout.font.color = ink;
  layout.xaxis.gridcolor = layout.yaxis.gridcolor = lines;
  // Dragging a chart would trap a finger that means to scroll.
  if (matchMedia("(pointer: coarse), (max-width: 40rem)").matches) layout.dragmode = false;
  figure.querySelectorAll("figcaption button").forEach((button, index) => {
    button.querySelector("svg")?.remove();
    button.insertAdjacentHTML("afterbegin", swatch(data[index]));
    data[index].visible = button.ariaPressed === "true";
  });
  const plot = figure.querySelector(".plot");
  const isNew = !plot.data;
  Plotly.react(plot, data, layout, { responsive: true, displayModeBar: false });
  if (isNew) {
    plot.on("plotly_click", ({ points }) => points[0].customdata === undefined || showTrial(points[0].customdata));
  }
}

function drawOpenSections() {
  document.querySelectorAll(".section[open] figure").forEach(draw);
}

for (const button of document.querySelectorAll("figcaption button")) {
  button.addEventListener("click", () => {
    button.ariaPressed = String(button.ariaPressed !== "true");
    draw(button.closest("figure"));
  });
}
for (const section of document.querySelectorAll(".section")) {
  section.addEventListener("toggle", () => section.open && section.querySelectorAll("figure").forEach(draw));
}
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawOpenSections);
addEventListener("beforeprint", () => {
  for (const section of document.querySelectorAll(".section")) section.open = true;
  drawOpenSections();
});

// Tables

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "descending" ? 1 : -1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
    // Empty cells go last either way.
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
    const areNumbers = a.dataset.value && b.dataset.value;
    return sign * (areNumbers ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent));
  });
  body.append(...rows);
}

function rowTest(term, headings) {
  const [, heading, relation, bound] = term.match(/^(.+)([<>=])(.+)$/) ?? [];
  const column = headings.indexOf(heading);
  if (column < 0) return (row) => [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(term));
  if (relation === "=") return (row) => row.cells[column].textContent.toLowerCase() === bound;
  return (row) => (row.cells[column].dataset.value - bound) * (relation === ">" ? 1 : -1) > 0;
}

function filter(input) {
  const table = input.parentElement.querySelector("table");
  const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.toLowerCase());
  const terms = input.value.toLowerCase().replace(/\s*([<>=])\s*/g, "$1").split(/\s+/).filter(Boolean);
  const tests = terms.map((term) => rowTest(term, headings));
  for (const row of table.tBodies[0].rows) row.hidden = !tests.every((test) => test(row));
}

for (const header of document.querySelectorAll("th")) header.addEventListener("click", () => sortBy(header));
for (const input of document.querySelectorAll("input[type=search]")) input.addEventListener("input", () => filter(input));
for (const row of document.querySelectorAll("#table-trials tbody tr, #table-front tbody tr")) {
  row.classList.add("opens");
  row.classList.toggle("marked", /recommended|finalist/.test(row.cells[2].textContent));
  row.addEventListener("click", () => showTrial(row.cells[0].dataset.value));
}

// Saving

for (const [id, files] of Object.entries(downloads)) {
  for (const [name, text] of Object.entries(files)) {
    const suffix = name.split(".").pop();
    const button = element("button", suffix === "tex" ? "LaTeX" : suffix.toUpperCase());
    button.className = "save";
    button.title = `Save ${name}`;
    button.addEventListener("click", () => {
      const link = Object.assign(element("a"), { download: name, href: URL.createObjectURL(new Blob([text])) });
      link.click();
    });
    document.getElementById(id).querySelector("h3").append(button);
  }
}

drawOpenSections();
