"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children); // A string becomes text, never markup.
  return made;
}

// The chart

function setUpChart(chart) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  const boxes = all(".legend input");
  const draw = () => {
    const lines = data.map((line, rank) => ({ ...line, visible: boxes[rank].checked }));
    Plotly.react(chart, lines, layout, { responsive: true, displayModeBar: false, showTips: false });
  };
  layout.font = { family: getComputedStyle(document.body).fontFamily, color: "#55636e" };
  layout.margin.t = 10;
  layout.yaxis.fixedrange = true;
  // On a touch screen, a drag must go on scrolling the page.
  layout.dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  boxes.forEach((box) => box.addEventListener("change", draw));
  for (const button of all("[data-zoom]")) {
    button.addEventListener("click", () => zoom(chart, Number(button.dataset.zoom)));
  }
  addEventListener("pageshow", draw);
  addEventListener("beforeprint", () => Plotly.relayout(chart, { width: 660, height: 300 }));
  addEventListener("afterprint", () => Plotly.relayout(chart, { width: null, height: null, autosize: true }));
  draw();
}

// Stretch the shown time by a factor, keeping its latest end in place.
function zoom(chart, factor) {
  const isDated = chart.layout.xaxis.type === "date";
  const asNumber = (x) => (isDated ? Date.parse(`${x.replace(" ", "T")}${x.length > 10 ? "Z" : ""}`) : x);
  const [start, end] = chart.layout.xaxis.range.map(asNumber);
  const range = [end - (end - start) * factor, end];
  const showsAll = range[0] <= asNumber(chart.data[0].x[0]);
  const written = isDated ? range.map((x) => new Date(x).toISOString().slice(0, 19)) : range;
  Plotly.relayout(chart, showsAll ? { "xaxis.autorange": true } : { "xaxis.range": written });
}

// The table of bundles

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const column = heading.cellIndex;
  // Amounts start with the largest, and ranks from the top.
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : column === 0;
  const value = (row) => Number(row.cells[column].dataset.value) * (ascending ? 1 : -1);
  [...heading.parentElement.cells].forEach((other) => other.removeAttribute("aria-sort"));
  heading.ariaSort = ascending ? "ascending" : "descending";
  body.append(...[...body.rows].sort((a, b) => value(a) - value(b)));
}

// Looking up a product

const catalogue = JSON.parse(byId("catalogue").textContent);
const unsure = new Set(catalogue.unsure);
const FIRST_SHOWN = 4;
const plain = (text) => text.replace(/['‘’‛ʼ`´′]/g, "").normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const searchable = catalogue.labels.map(plain);
const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 0 });
const baskets = (count) => `${number(count)} ${count === 1 ? "basket" : "baskets"}`;

function nameOf(product) {
  const id = catalogue.ids[product];
  const label = catalogue.labels[catalogue.names[product]];
  return element("span", "", label, ...(id ? [" ", element("small", "", id)] : []));
}

function productCard(product) {
  const count = catalogue.counts[product];
  const amount = catalogue.money[product];
  const size = Math.abs(amount).toLocaleString("en", { minimumFractionDigits: amount % 1 ? 2 : 0 });
  const worth = `${catalogue.measure} of ${amount < 0 ? "−" : ""}${catalogue.sign}${size}`;
  const partners = element("ul", "amounts");
  const numbers = catalogue.partners[product];
  for (let at = 0; at < numbers.length; at += 3) {
    const [partner, shared, chance] = numbers.slice(at, at + 3);
    const share = number(Math.max((100 * shared) / count, 1));
    const words = `in ${number(shared)} of them (${share}%), against ${chance ? number(chance) : "hardly any"} by chance`;
    partners.append(element("li", "", nameOf(partner), element("b", "", words)));
  }
  if (!numbers.length) partners.append(element("li", "aside", "Nothing is bought with it often enough to tell."));
  if (unsure.has(product)) partners.append(element("li", "aside", "These could be chance."));
  const facts = element("span", "aside", `${baskets(count)}, ${worth}`);
  return element("li", "", element("h3", "", nameOf(product), " ", facts), partners);
}

function search(most = FIRST_SHOWN) {
  const words = plain(byId("search").value).split(/\s+/).filter(Boolean);
  const matches = (product) => {
    const shown = `${searchable[catalogue.names[product]]} ${catalogue.ids[product].toLowerCase()}`;
    return words.every((word) => shown.includes(word));
  };
  const found = [...catalogue.names.keys()].filter(matches);
  const total = number(catalogue.names.length);
  byId("matches").textContent = !words.length
    ? `The most often bought of ${total} products:`
    : `${number(found.length)} of ${total} products match${found.length ? ", most often bought first:" : "."}`;
  byId("products").replaceChildren(...found.slice(0, most).map(productCard));
  byId("more").hidden = found.length <= most;
}

// Printing shows what is folded away, and folds it again afterwards.

let folded = [];
addEventListener("beforeprint", () => {
  folded = all("details:not([open])");
  folded.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));

if (byId("chart")) setUpChart(byId("chart"));
all("#list thead th").forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
byId("search").addEventListener("input", () => search());
byId("more").addEventListener("click", () => search(byId("products").children.length + 20));
// A browser may put back the ticks and the typed text after Back.
addEventListener("pageshow", () => search());
search();
