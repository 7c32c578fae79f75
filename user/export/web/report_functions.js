// SPDX-License-Identifier: GPL-2.0-or-later
// The table of functions, and the callers and callees of the chosen one.
/* global Table, amount, byId, describeFunction, element, swatch */
/* exported Functions */
"use strict";

const CALL_PITCH = 28; // as in report.css
const CALLS_SHOWN = 8;
const RIBBON_WIDTH = 70;
const CHOSEN_HEIGHT = 100;

class Functions {
  // The handlers are onChoose and onFind, which get a frame, and onSort.
  constructor(profile, handlers) {
    Object.assign(this, handlers, { profile, expanded: null });
  }

  columns() {
    const { unit } = this.profile.view;
    const cell = ({ frame }) =>
      element("button", { className: "plain name" }, swatch(frame.colour), frame.name);
    const costs = [
      { key: "selfShare", title: "Self %", unit: "share", bar: true },
      { key: "self", title: "Self", unit },
      { key: "totalShare", title: "Total %", unit: "share", bar: true },
      { key: "total", title: "Total", unit },
    ];
    const changes = [
      { key: "selfChange", title: "Self change", unit, bar: true, isSigned: true },
      { key: "baseSelf", title: "Self before", unit },
      { key: "self", title: "Self after", unit },
      { key: "totalChange", title: "Total change", unit, bar: true, isSigned: true },
      { key: "base", title: "Total before", unit },
      { key: "total", title: "Total after", unit },
    ];
    return [
      ...(this.profile.hasBase ? changes : costs),
      { key: "name", title: "Function", unit: "text", cell },
      { key: "file", title: "File", unit: "text" },
    ];
  }

  rows() {
    const { functions, matches, whole } = this.profile;
    const isListed = ({ frame }) => frame.kind !== "thread" && (!matches || frame.isMatch);
    const rows = functions.filter(isListed).map((cost) => ({
      ...cost,
      name: cost.frame.name,
      file: (cost.frame.file || cost.frame.source).split("/").at(-1),
      selfShare: cost.self / whole,
      totalShare: cost.total / whole,
      selfChange: cost.self - cost.baseSelf,
      totalChange: cost.total - cost.base,
    }));
    return rows.sort((a, b) => b.total - a.total);
  }

  show(chosenId, order) {
    const { view, functions, hasBase } = this.profile;
    if (view !== this.view) {
      const handlers = { onSort: this.onSort, onChoose: (row) => this.onChoose(row.frame) };
      this.view = view;
      this.table = new Table(this.columns(), handlers);
      byId("functions").replaceChildren(this.table.element);
    }
    const chosen = () => functions[chosenId] ?? this.table.rows[0];
    order ||= hasBase ? "-selfChange" : "-selfShare";
    this.table.show(this.rows(), order, (row) => row.frame === chosen().frame);
    this.showGraph(chosen());
  }

  showGraph(cost) {
    const graph = byId("graph");
    const side = document.activeElement.closest("#callers, #callees")?.id;
    if (!cost) return graph.replaceChildren("No function is in this selection.");
    const { frame } = cost;
    const { callers, callees } = this.profile.neighbours(frame);
    const costs = [
      ["Total", [cost.total, cost.base]],
      ["Self", [cost.self, cost.baseSelf]],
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
    for (const call of shown) list.append(this.callButton(call, cost));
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

  callButton({ frame, total, base }, cost) {
    const { unit } = this.profile.view;
    const weight = element("span", { className: "faint" });
    if (this.profile.hasBase) {
      weight.append(`${amount(unit, base)} → ${amount(unit, total)}`);
      if (total !== base) weight.className = total > base ? "grew" : "shrank";
    } else {
      weight.append(`${amount(unit, total)} · ${amount("share", total / cost.total)}`);
    }
    const name = element("span", { className: "name clip" }, frame.name);
    const properties = {
      className: "call",
      title: frame.name,
      onclick: () => this.onChoose(frame),
    };
    return element("button", properties, swatch(frame.colour), name, weight);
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
