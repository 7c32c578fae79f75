// SPDX-License-Identifier: GPL-2.0-or-later
// The table of functions, and the callers, callees and source lines of the chosen one.
/* global Table, amount, byId, describeFunction, element, swatch */
/* exported Functions */
"use strict";

const CALL_PITCH = 28; // as in report.css
const CALLS_SHOWN = 8;
const RIBBON_WIDTH = 70;
const CHOSEN_HEIGHT = 100;
const LINES_SHOWN = 10;

const fileOf = ({ file, source }) => (file || source).split("/").at(-1);

class Functions {
  // The handlers are onChoose and onFind, which get a frame, and onSort.
  constructor(profile, handlers) {
    Object.assign(this, handlers, { profile, expanded: null });
  }

  // A narrow window has no room for those that are "extra".
  columns() {
    const { unit } = this.profile.view;
    const self = this.selfTitle;
    const cell = ({ frame: { colour, name } }) =>
      element("button", { className: "plain name", title: name }, swatch(colour), name);
    const costs = [
      { key: "selfShare", title: `${self} %`, unit: "share", bar: true },
      { key: "self", title: self, unit, className: "extra" },
      { key: "totalShare", title: "Total %", unit: "share", bar: true },
      { key: "total", title: "Total", unit, className: "extra" },
    ];
    const changes = [
      { key: "status", title: "Status", unit: "text", className: "status" },
      { key: "selfChange", title: `${self} change`, unit, bar: true, isSigned: true },
      { key: "baseSelf", title: `${self} before`, unit, className: "extra" },
      { key: "self", title: `${self} after`, unit, className: "extra" },
      { key: "totalChange", title: "Total change", unit, bar: true, isSigned: true },
      { key: "base", title: "Total before", unit, className: "extra" },
      { key: "total", title: "Total after", unit, className: "extra" },
    ];
    return [
      { key: "name", title: "Function", unit: "text", cell },
      ...(this.profile.hasBase ? changes : costs),
      { key: "file", title: "File", unit: "text", className: "extra file" },
    ];
  }

  rows(isSearched) {
    const { whole } = this.costs;
    const isListed = ({ frame }) => frame.kind !== "thread" && (!isSearched || frame.isMatch);
    const rows = this.functions.filter(isListed).map((cost) => ({
      ...cost,
      name: cost.frame.name,
      file: fileOf(cost.frame),
      status: !cost.total ? "gone" : !cost.base ? "new" : "",
      selfShare: cost.self / whole,
      totalShare: cost.total / whole,
      selfChange: cost.self - cost.baseSelf,
      totalChange: cost.total - cost.base,
    }));
    return rows.sort((a, b) => b.total - a.total);
  }

  // All the numbers are those of costs. A search narrows only the table's rows.
  show(costs, chosenId, order, isSearched) {
    const { view, hasBase } = this.profile;
    const isOffCpu = view.name === "off-cpu";
    this.costs = costs;
    this.functions = isOffCpu ? costs.chargedToOwnCode : costs.functions;
    this.selfTitle = isOffCpu ? "Own" : "Self";
    if (view !== this.view) {
      const handlers = { onSort: this.onSort, onChoose: (row) => this.onChoose(row.frame) };
      this.view = view;
      this.table = new Table(this.columns(), handlers);
      byId("functions").replaceChildren(this.table.element);
    }
    const chosen = () => this.functions[chosenId] ?? this.table.rows[0];
    order ||= hasBase ? "*selfChange" : "-selfShare";
    this.table.show(this.rows(isSearched), order, (row) => row.frame === chosen().frame);
    this.showGraph(chosen());
    this.showLines(chosen());
    // In a narrow window, the table scrolls what it chooses out of sight.
    if (chosenId !== this.chosenId) byId("functions-pane").scrollTop = 0;
    this.chosenId = chosenId;
  }

  // With no one source file, the numbers of lines would mean nothing.
  showLines(cost) {
    const { sourceLines, view } = this.profile;
    const isWaker = cost?.frame.kind === "marker";
    const lines = cost?.frame.source || isWaker ? this.costs.lines(cost.frame) : [];
    byId("lines").hidden = !lines.length;
    if (!lines.length) return;
    const { source } = cost.frame;
    const rows = lines.map(({ id, self, total }) => {
      const code = sourceLines.get(`${source}:${id}`) ?? "";
      return { id, self, total, code, share: total / cost.total };
    });
    const columns = [
      { key: "id", title: isWaker ? "TID" : "Line", unit: "id" },
      { key: "share", title: "Share", unit: "share", bar: true },
      { key: "total", title: "Total", unit: view.unit },
      { key: "self", title: "Self", unit: view.unit },
      { key: "code", title: "Code", unit: "text", className: "name" },
    ];
    const filled = columns.filter(({ key }) => rows.some((row) => row[key]));
    const table = new Table(filled, { limit: LINES_SHOWN });
    const title = isWaker ? "Wakers" : `Hottest lines, in ${source.split("/").at(-1)}`;
    table.show(rows, "-share");
    byId("lines").replaceChildren(element("h2", { title: source }, title), table.element);
  }

  showGraph(cost) {
    const graph = byId("graph");
    const side = document.activeElement.closest("#callers, #callees")?.id;
    if (!cost) return graph.replaceChildren("No function is in this selection.");
    const { frame } = cost;
    const { callers, callees } = this.costs.neighbours(frame);
    const costs = [
      ["Total", [cost.total, cost.base, this.costs.whole]],
      [this.selfTitle, [cost.self, cost.baseSelf, this.costs.whole]],
    ];
    const find = { className: "plain", onclick: () => this.onFind(frame) };
    const chosen = element("div", { id: "chosen", tabIndex: -1 });
    chosen.append(...describeFunction(this.profile, frame, costs));
    chosen.append(element("button", find, "Show in the flame graph"));
    const [left, leftRibbons] = this.side("callers", "Called by", callers, cost);
    const [right, rightRibbons] = this.side("callees", "Calls", callees, cost);
    graph.replaceChildren(left, leftRibbons, chosen, rightRibbons, right);
    // So that Enter alone keeps walking the same way.
    if (side) (byId(side).querySelector("button") ?? chosen).focus();
  }

  side(id, title, calls, cost) {
    const key = `${id} ${cost.frame.id}`;
    const isAll = this.expanded === key || calls.length <= CALLS_SHOWN + 1;
    const shown = calls.slice(0, isAll ? undefined : CALLS_SHOWN);
    const list = element(
      "div",
      { id },
      element("h2", {}, calls.length ? title : `${title} nothing`),
    );
    const hasNamesake = ({ frame }) =>
      [cost, ...calls].some((other) => other.frame !== frame && other.frame.name === frame.name);
    for (const call of shown) list.append(this.callButton(call, cost, hasNamesake(call)));
    if (!isAll) {
      const onclick = () => {
        this.expanded = key;
        this.showGraph(cost);
      };
      const more = `${calls.length - CALLS_SHOWN} more`;
      list.append(element("button", { className: "plain faint", onclick }, more));
    }
    return [list, this.ribbons(shown, cost, id === "callers")];
  }

  callButton({ frame, total, base }, cost, hasNamesake) {
    const { unit } = this.profile.view;
    const weight = element("span", { className: "faint" });
    if (this.profile.hasBase) {
      weight.append(`${amount(unit, base)} → ${amount(unit, total)}`);
      if (total !== base) weight.className = total > base ? "grew" : "shrank";
    } else {
      weight.append(`${amount(unit, total)} · ${amount("share", total / cost.total)}`);
    }
    const name = element("span", { className: "name clip" }, frame.name);
    const file = element("span", { className: "faint clip" }, fileOf(frame) || frame.kind);
    const properties = {
      className: "call",
      title: [frame.name, frame.file, frame.source].filter(Boolean).join("\n"),
      onclick: () => this.onChoose(frame),
    };
    const names = hasNamesake ? [name, file] : [name];
    return element("button", properties, swatch(frame.colour), ...names, weight);
  }

  // Each is as thick as its share of the function's total.
  ribbons(calls, cost, isLeft) {
    const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
    const [from, to] = isLeft ? [0, RIBBON_WIDTH] : [RIBBON_WIDTH, 0];
    const middle = RIBBON_WIDTH / 2;
    const svg = create("svg");
    svg.setAttribute("width", RIBBON_WIDTH);
    svg.setAttribute("height", CHOSEN_HEIGHT);
    let joint = 12;
    calls.forEach(({ total, base }, i) => {
      const thickness = 1 + (20 * Math.max(total, base)) / Math.max(cost.total, cost.base);
      const [start, end] = [
        i * CALL_PITCH + 12,
        Math.min(joint + thickness / 2, CHOSEN_HEIGHT - 8),
      ];
      const path = svg.appendChild(create("path"));
      path.setAttribute("d", `M${from} ${start}C${middle} ${start} ${middle} ${end} ${to} ${end}`);
      path.setAttribute("stroke-width", thickness);
      joint += thickness + 3;
    });
    return svg;
  }
}
