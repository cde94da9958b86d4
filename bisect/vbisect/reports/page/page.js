"use strict";
const { axes, kinds, codes, observed, figures } = JSON.parse(document.getElementById("data").textContent);
const columnAxis = axes.length - 1;
const rowAxis = axes.length - 2; // -1 when there is one axis
const chosen = axes.map(() => 0);
const map = document.getElementById("map");
const marks = { pass: "✓", conflict: "×", unknown: "?" };

// Everything from the report goes in as text nodes, never as markup.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const positionOf = (cell) => cell.reduce((position, index, axis) => position * axes[axis].versions.length + index, 0);
const label = (axis, version) => version.replace(/^([0-9a-f]{10})[0-9a-f]{30,}$/, "$1") + (axis.yanked.includes(version) ? "*" : "");
const describe = (cell) => cell.map((index, axis) => `${axes[axis].name} ${axes[axis].versions[index]}`).join(", ");

function cellAt(position) {
  const cell = [];
  for (let axis = columnAxis; axis >= 0; axis--) {
    cell[axis] = position % axes[axis].versions.length;
    position = Math.floor(position / axes[axis].versions.length);
  }
  return cell;
}

function basis(position) {
  const run = observed[position];
  if (run) return run.runs ? `${run.failures}/${run.runs} runs failed` : "resolved, not run";
  const { outcome, letter } = kinds[codes[position]];
  return letter || outcome === "pass" ? "inferred, not run" : "not run";
}

function button(cell) {
  const position = positionOf(cell);
  const { outcome, letter, forced } = kinds[codes[position]];
  const name = `${describe(cell)}: ${outcome} ${letter} (${basis(position)})`;
  const classes = `cell ${outcome} ${observed[position] ? "observed" : ""}`;
  const mark = (letter || marks[outcome] || "–") + (forced ? "!" : "");
  return element("button", { class: classes, "data-position": position, tabindex: -1, "aria-label": name, title: name }, mark);
}

function drawMap() {
  const columns = axes[columnAxis];
  const rows = axes[rowAxis] || { versions: [""], yanked: [] };
  const corner = element("th", { class: "corner" }, `${columns.name} →` + (rows.name ? `\n${rows.name} ↓` : ""));
  const heads = columns.versions.map((version) => element("th", { scope: "col" }, element("span", {}, label(columns, version))));
  const lines = rows.versions.map((version, row) => {
    const start = rowAxis < 0 ? [] : [...chosen.slice(0, rowAxis), row];
    const cells = columns.versions.map((_, column) => element("td", {}, button([...start, column])));
    return element("tr", {}, element("th", { scope: "row" }, label(rows, version)), ...cells);
  });
  map.replaceChildren(element("thead", {}, element("tr", {}, corner, ...heads)), element("tbody", {}, ...lines));
  map.querySelector("button").tabIndex = 0;
}

function nearestRun(position, accept) {
  const here = cellAt(position);
  const distance = (other) => cellAt(other).reduce((sum, index, axis) => sum + Math.abs(index - here[axis]), 0);
  const others = Object.keys(observed).map(Number).filter((other) => observed[other].detail && accept(other));
  return others.sort((a, b) => distance(a) - distance(b))[0];
}

function differences(from, to) {
  const names = [...new Set([...Object.keys(from.packages), ...Object.keys(to.packages)])].sort();
  const changed = names.filter((name) => from.packages[name] !== to.packages[name]);
  const lines = changed.map((name) => `${name} ${from.packages[name] || "(absent)"} → ${to.packages[name] || "(absent)"}`);
  return from.python === to.python ? lines : [`python ${from.python} → ${to.python}`, ...lines];
}

function showCell(position) {
  const { outcome, letter, text, forced } = kinds[codes[position]];
  const parts = [
    element("h2", {}, describe(cellAt(position))),
    element("p", {}, `${outcome} ${letter} · ${basis(position)}${forced ? " · forced past declared requirements" : ""}`),
  ];
  const section = (heading, lines = []) => {
    if (lines.join("")) parts.push(element("h3", {}, heading), element("pre", { tabindex: 0 }, lines.join("\n")));
  };
  section(letter ? "Failure" : "Reason", [text]);
  const detail = observed[position]?.detail;
  if (detail) {
    section("Measured", [figures[position] || ""]);
    section("Difference from the reference", [detail.diff || ""]);
    const other = nearestRun(position, (other) => observed[other].signature !== observed[position].signature);
    if (other !== undefined) {
      const heading = `Changes from ${describe(cellAt(other))} (${observed[other].outcome})`;
      section(heading, differences(observed[other].detail, detail));
    }
    section("Failing tests", observed[position].tests);
    section("Output", [detail.output || ""]);
    section("Python stack, innermost first", detail.stack);
    section("Native stack, innermost first", detail.native_frames);
    section(`Packages, on Python ${detail.python}`, [Object.entries(detail.packages).map((pair) => pair.join("==")).join(" ")]);
    section("To reproduce", [detail.command || ""]);
  }
  document.getElementById("detail").replaceChildren(...parts);
}

function select(target) {
  for (const old of map.querySelectorAll('[tabindex="0"]')) {
    old.tabIndex = -1;
    old.removeAttribute("aria-current");
  }
  target.tabIndex = 0;
  target.setAttribute("aria-current", "true");
  target.focus();
  showCell(Number(target.dataset.position));
}

map.addEventListener("click", ({ target }) => target.matches("button") && select(target));
document.getElementById("chart")?.addEventListener("click", ({ target }) => {
  const bar = target.closest("button");
  if (!bar) return;
  showCell(Number(bar.dataset.position));
  document.getElementById("detail").scrollIntoView({ block: "nearest" });
});
map.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const cell = event.target.closest("td");
  if (!move || !cell) return;
  event.preventDefault();
  const target = map.rows[cell.parentElement.rowIndex + move[0]]?.cells[cell.cellIndex + move[1]]?.querySelector("button");
  if (target) select(target);
});

// Open on a layer that has a failure in it.
chosen.splice(0, axes.length, ...cellAt(Math.max(0, codes.findIndex((code) => kinds[code].letter))));
axes.slice(0, Math.max(0, rowAxis)).forEach((axis, position) => {
  const picker = element("select", {}, ...axis.versions.map((version) => element("option", {}, label(axis, version))));
  picker.selectedIndex = chosen[position];
  picker.addEventListener("change", () => {
    chosen[position] = picker.selectedIndex;
    drawMap();
  });
  document.getElementById("pickers").append(element("label", {}, `${axis.name} `, picker));
});
drawMap();
