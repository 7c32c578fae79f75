// SPDX-License-Identifier: GPL-2.0-or-later
// A table that sorts, and shows its rows a part at a time.
/* global amount, element, keepingFocus */
/* exported Table */
"use strict";

// An order is a column's key after one of these.
const ORDERS = {
  "": { label: "ascending", sign: 1 },
  "-": { label: "descending", sign: -1 },
  "*": { label: "other", sign: -1, bySize: true },
};

// A column has a key, a title and a unit. It may have bar, isSigned, className, least for amount(),
// and cell to draw its text.
class Table {
  constructor(columns, { onSort, onChoose, limit = 100 } = {}) {
    Object.assign(this, { columns, onChoose, limit, order: "" });
    this.onSort = onSort ?? ((order) => this.show(this.rows, order));
    this.element = element("div");
  }

  show(rows, order = this.order, isChosen = () => false) {
    const [, prefix, key] = order.match(/^([-*]?)(.*)/s);
    const { sign, bySize } = ORDERS[prefix];
    const value = (row) => (bySize ? Math.abs(row[key]) : (row[key] ?? -Infinity));
    const compare = (a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b)));
    const isKnown = this.columns.some((column) => column.key === key);
    Object.assign(this, { rows: isKnown ? [...rows].sort(compare) : rows, order, isChosen });
    keepingFocus(this.element, () => this.draw());
  }

  draw() {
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
  }

  moreButton() {
    const onclick = () => {
      this.limit *= 3;
      keepingFocus(this.element, () => this.draw());
    };
    const left = amount("count", this.rows.length - this.limit);
    return element("button", { className: "more", onclick }, `Show more (${left} left)`);
  }

  classOf({ unit, className = "" }) {
    return `${unit === "text" ? "text" : "number"} ${className}`;
  }

  // Each click goes to the next order. Changes sort by their size, and by their sign either way.
  heading(column) {
    const { key, title, unit, isSigned } = column;
    const prefixes = unit === "text" ? ["", "-"] : [...(isSigned ? ["*"] : []), "-", ""];
    const now = prefixes.findIndex((prefix) => prefix + key === this.order);
    const onclick = () => this.onSort(prefixes[(now + 1) % prefixes.length] + key);
    const button = element("button", { className: "plain", onclick }, title);
    const heading = element("th", { className: this.classOf(column) }, button);
    if (isSigned) button.title = "Sort by size, by growth, or by shrinking";
    if (now >= 0) heading.setAttribute("aria-sort", ORDERS[prefixes[now]].label);
    return heading;
  }

  cell(row, column, largest) {
    const { key, unit, isSigned, least } = column;
    const value = row[key];
    const cell = element("td", { className: this.classOf(column) });
    if (unit === "text") cell.append(column.cell?.(row) ?? value);
    else cell.append(`${isSigned && value > 0 ? "+" : ""}${amount(unit, value, least)}`);
    if (isSigned && value) cell.classList.add(value > 0 ? "grew" : "shrank");
    if (largest) {
      cell.classList.add("bar");
      cell.style.setProperty("--bar", `${(100 * Math.abs(value)) / largest}%`);
    }
    return cell;
  }
}
