"use strict";

const specs = JSON.parse(document.getElementById("specs").textContent);
const filters = document.getElementById("filters");
const entries = [...document.querySelectorAll(".entry")];

function filter() {
  const { search, owner, status } = Object.fromEntries(new FormData(filters));
  const words = search.toLowerCase().split(/\s+/);
  for (const entry of entries) {
    const text = (entry.textContent + entry.dataset.owners).toLowerCase();
    const isOwned = !owner || JSON.parse(entry.dataset.owners).includes(owner);
    const hasStatus = !status || entry.dataset.status.split(" ").includes(status);
    entry.hidden = !(isOwned && hasStatus && words.every((word) => text.includes(word)));
  }
  for (const list of document.querySelectorAll(".entries")) {
    const [all, shown] = [".entry", ".entry:not([hidden])"].map((s) => list.querySelectorAll(s).length);
    list.querySelector(".matches").textContent = shown < all ? `${shown} of ${all} match.` : "";
  }
}

async function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).text()).trim().split("\n").map((line) => JSON.parse(line));
}

function added(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// A chart is drawn when it comes into view, so that a wide table opens at once.
const watcher = new IntersectionObserver((changes) => {
  for (const { target } of changes.filter((change) => change.isIntersecting)) {
    watcher.unobserve(target);
    const spec = { ...specs[target.chart.spec], datasets: target.chart.data, width: target.clientWidth };
    // With `ast`, expressions are interpreted, as the page's policy forbids compiling them.
    vegaEmbed(target, spec, { actions: false, ast: true, renderer: "svg" });
  }
}, { rootMargin: "200px" });

async function showCharts(place) {
  const packed = place.dataset.charts;
  delete place.dataset.charts;
  const groups = new Map();
  for (const chart of await unpacked(packed)) {
    if (!groups.has(chart.group)) {
      const fold = added(place, "details", { open: !chart.group.startsWith("Segments") });
      added(fold, "summary", { textContent: chart.group, className: "strong" });
      groups.set(chart.group, added(fold, "div", { className: "cards" }));
    }
    const figure = added(groups.get(chart.group), "figure");
    added(figure, "figcaption", { textContent: chart.title });
    watcher.observe(added(figure, "div", { className: "chart", chart }));
  }
}

function reveal() {
  const entry = document.getElementById(location.hash.slice(1));
  if (entry?.matches("details")) {
    entry.hidden = false;
    entry.open = true;
    entry.scrollIntoView();
    entry.querySelector("summary").focus();
  }
}

for (const entry of entries) {
  entry.addEventListener("toggle", () => {
    const place = entry.querySelector("[data-charts]");
    if (entry.open && place) showCharts(place);
  });
}
filters.hidden = false;
filters.addEventListener("input", filter);
filters.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", reveal);
reveal();
