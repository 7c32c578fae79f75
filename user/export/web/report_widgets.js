// SPDX-License-Identifier: GPL-2.0-or-later
// Small parts of the page. Text only ever goes in as text, never as markup.
/* global amount, describeWeight */
/* exported Table, byId, clearCanvas, describeFunction, swatch, themeColour */
"use strict";

const byId = (id) => document.getElementById(id);
const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(colour) {
  return element("span", { className: "swatch", style: `background: ${colour}` });
}

function definitions(pairs) {
  const shown = pairs.filter(([, value]) => value);
  const items = shown.flatMap(([term, value]) => [
    element("dt", {}, term),
    element("dd", {}, value),
  ]);
  return element("dl", {}, ...items);
}

// costs holds pairs of a title and [weight, base].
function describeFunction(profile, frame, costs, { lines = "", isInlined = false } = {}) {
  const cost = ([weight, base]) =>
    describeWeight(profile.view, weight, profile.hasBase ? base : undefined, profile.whole);
  const kind = [frame.kind !== "marker" && frame.id && frame.kind, isInlined && "inlined"];
  return [
    element("div", { className: "name" }, frame.name),
    definitions([
      ...costs.map(([title, weights]) => [title, cost(weights)]),
      ["Source", frame.source && (lines ? `${frame.source}:${lines}` : frame.source)],
      ["File", frame.file],
      ["Kind", kind.filter(Boolean).join(", ")],
    ]),
  ];
}

// Gives a context that draws in CSS pixels, sharp on any screen.
function clearCanvas(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

// A column has a key, a title and a unit, and may have bar, isSigned, and cell to draw its text.
// An order is a column's key, after "-" if the greatest come first.
class Table {
  constructor(columns, { onSort, onChoose } = {}) {
    Object.assign(this, { columns, onChoose, limit: 100 });
    this.onSort = onSort ?? ((order) => this.show(this.rows, order));
    this.element = element("div");
  }

  show(rows, order = "", isChosen = () => false) {
    const key = order.replace(/^-/, "");
    const column = this.columns.find((candidate) => candidate.key === key);
    const sign = key === order ? 1 : -1;
    const value = (row) => (column.isSigned ? Math.abs(row[key]) : (row[key] ?? -Infinity));
    const compare = (a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b)));
    Object.assign(this, { rows: column ? [...rows].sort(compare) : rows, order, isChosen });
    this.draw();
  }

  draw() {
    const buttons = () => [...this.element.querySelectorAll("button")];
    const focused = buttons().indexOf(document.activeElement);
    const largest = this.columns.map(({ key, bar }) =>
      bar ? this.rows.reduce((most, row) => Math.max(most, Math.abs(row[key])), 0) : 0,
    );
    const head = element("tr", {}, ...this.columns.map((column) => this.heading(column)));
    const body = element("tbody");
    for (const row of this.rows.slice(0, this.limit)) {
      const cells = this.columns.map((column, i) => this.cell(row, column, largest[i]));
      const className = this.isChosen(row) ? "chosen" : "";
      body.append(element("tr", { className, onclick: () => this.onChoose?.(row) }, ...cells));
    }
    this.element.replaceChildren(element("table", {}, element("thead", {}, head), body));
    if (this.rows.length > this.limit) this.element.append(this.moreButton());
    buttons()[focused]?.focus({ preventScroll: true });
  }

  moreButton() {
    const onclick = () => {
      this.limit *= 3;
      this.draw();
    };
    const left = amount("count", this.rows.length - this.limit);
    return element("button", { className: "more", onclick }, `Show more (${left} left)`);
  }

  heading({ key, title, unit }) {
    const [first, second] = unit === "text" ? [key, `-${key}`] : [`-${key}`, key];
    const onclick = () => this.onSort(this.order === first ? second : first);
    const button = element("button", { className: "plain", onclick }, title);
    const heading = element("th", { className: unit === "text" ? "" : "number" }, button);
    if (this.order === key) heading.setAttribute("aria-sort", "ascending");
    if (this.order === `-${key}`) heading.setAttribute("aria-sort", "descending");
    return heading;
  }

  cell(row, column, largest) {
    const value = row[column.key];
    if (column.unit === "text") return element("td", { title: value }, column.cell?.(row) ?? value);
    const text = `${column.isSigned && value > 0 ? "+" : ""}${amount(column.unit, value)}`;
    const cell = element("td", { className: "number" }, text);
    if (column.isSigned && value) cell.classList.add(value > 0 ? "grew" : "shrank");
    if (largest) {
      cell.classList.add("bar");
      cell.style.setProperty("--bar", `${(100 * Math.abs(value)) / largest}%`);
    }
    return cell;
  }
}
