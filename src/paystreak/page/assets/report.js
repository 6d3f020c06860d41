"use strict";

function drawChart() {
  const { data, layout } = JSON.parse(document.getElementById("figure").dataset.figure);
  const boxes = [...document.querySelectorAll(".legend input")];
  const draw = () => {
    const lines = data.map((line, rank) => ({ ...line, visible: boxes[rank].checked }));
    Plotly.react("chart", lines, layout, { responsive: true, displayModeBar: false });
  };
  Object.assign(layout, { showlegend: false, dragmode: false });
  layout.font = { family: getComputedStyle(document.body).fontFamily, color: "#55636e" };
  layout.margin.t = 10;
  layout.yaxis.title = {};
  boxes.forEach((box) => box.addEventListener("change", draw));
  draw();
}

function sortBy(heading) {
  const table = heading.closest("table");
  const column = heading.cellIndex;
  // Amounts start with the largest; ranks and names start from the top.
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : column < 2;
  const compare = ({ cells: { [column]: a } }, { cells: { [column]: b } }) =>
    "value" in a.dataset
      ? Number(a.dataset.value) - Number(b.dataset.value)
      : a.textContent.trim().localeCompare(b.textContent.trim());
  table.querySelectorAll("thead th").forEach((other) => other.removeAttribute("aria-sort"));
  heading.ariaSort = ascending ? "ascending" : "descending";
  const rows = [...table.tBodies[0].rows];
  table.tBodies[0].append(...rows.sort((a, b) => (ascending ? compare(a, b) : compare(b, a))));
}

function search(text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = [...document.querySelectorAll("#list tbody tr")];
  for (const row of rows) {
    const names = row.querySelector(".items").textContent.toLowerCase();
    row.hidden = !words.every((word) => names.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("matches").textContent = words.length ? `${shown} of ${rows.length}` : "";
}

drawChart();
for (const heading of document.querySelectorAll("#list thead th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
document.getElementById("search").addEventListener("input", (event) => search(event.target.value));
