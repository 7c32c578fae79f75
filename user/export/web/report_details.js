// SPDX-License-Identifier: GPL-2.0-or-later
// The notes, facts and tables, which cover the whole report whatever is selected.
/* global Table, amount, byId, definitions, element, foldedStack, inGroups, matcher */
/* exported Details */
"use strict";

// Unless a table opens with a text, the first of these that it has names its rows.
const NAME_KEYS = ["name", "lock", "cgroup", "thread", "process", "function", "object", "path"];
const STACK_KEY = /(^|_)stack$/;
const MOMENT_KEY = /(^|_)(at|start|time)$/;
const WRAPPED_LENGTH = 28;

function readRows({ columns, cells }, texts) {
  const entry = ({ key, unit }, value) => [key, unit === "text" ? texts[value] : value];
  return inGroups(cells, columns.length).map((row) =>
    Object.fromEntries(columns.map((column, i) => entry(column, row[i]))),
  );
}

// The name comes first, and lesser ids and texts last. Columns that tell nothing go, but a CPU or a
// moment of 0 tells something.
function arrangeColumns(columns, rows) {
  const tells = ({ key, unit }, value) =>
    value || (value === 0 && (unit === "id" || MOMENT_KEY.test(key)));
  const kept = columns.filter((column) => rows.some((row) => tells(column, row[column.key])));
  const texts = kept.filter(({ unit }) => unit === "text");
  const named = NAME_KEYS.map((name) => texts.find(({ key }) => key === name));
  const first = texts.includes(kept[0]) ? kept[0] : (named.find(Boolean) ?? texts[0]);
  const isAside = ({ isDetail, unit }) => isDetail && (unit === "id" || unit === "text");
  const place = (column) => (column === first ? -1 : Number(isAside(column)));
  return kept.sort((a, b) => place(a) - place(b));
}

function styleColumn(column, rows, isFirst) {
  const { key, unit } = column;
  if (unit !== "text") return { ...column, least: MOMENT_KEY.test(key) ? 1e6 : Infinity };
  if (STACK_KEY.test(key)) {
    const count = (stack) => `${stack.split(" < ").length} frames`;
    return { ...column, cell: (row) => row[key] && foldedStack([count(row[key])], row[key]) };
  }
  const isLong = rows.some((row) => row[key].length > WRAPPED_LENGTH);
  // Some rows have only a kind for a name, such as the waits on timers.
  const name = (row) => row[key] || element("span", { className: "faint" }, row.kind ?? "");
  return { ...column, className: isLong ? "wrapped" : "", cell: isFirst ? name : null };
}

class Details {
  constructor(data) {
    Object.assign(this, { data, pane: byId("details-pane"), tables: null, query: null });
  }

  make() {
    const { facts, notes, tables, texts } = this.data;
    const add = (title, ...content) => {
      const part = element("div", {}, element("h2", {}, title), ...content);
      return this.pane.appendChild(part);
    };
    const pairs = Object.values(facts).map(({ title, unit, value }) => [title, amount(unit, value)]);
    const shownNotes = notes.map((note) => element("p", { className: "note" }, note));
    add("Health", ...(notes.length ? shownNotes : ["The input reports no losses."]));
    if (pairs.length) add("Facts", definitions(pairs));
    return tables.map((one) => {
      const rows = readRows(one, texts);
      const columns = arrangeColumns(one.columns, rows).map((column, i) =>
        styleColumn(column, rows, i === 0),
      );
      const table = new Table(columns, { limit: 15 });
      return { rows, table, part: add(one.title, table.element) };
    });
  }

  // A query keeps the rows in which a text or an id matches.
  show(query) {
    if (query === this.query) return;
    this.query = query;
    const pattern = matcher(query, []);
    for (const { rows, table, part } of (this.tables ??= this.make())) {
      const searched = table.columns.filter(({ unit }) => unit === "text" || unit === "id");
      const matches = (row) => searched.some(({ key }) => pattern.test(row[key] ?? ""));
      table.show(query ? rows.filter(matches) : rows);
      part.hidden = !table.rows.length;
    }
  }
}
