// SPDX-License-Identifier: GPL-2.0-or-later
// The flame graph and its inverse, on a canvas that paints only the rows in sight.
/* global byId, changeColour, clearCanvas, describeFunction, element, swatch, themeColour,
   weightText */
/* exported Flame */
"use strict";

const ROW = 19;
const NARROWEST = 1; // pixels; narrower boxes are drawn together, as one
const CALLERS_SHOWN = 2; // above the zoomed box
const CRUMBS_SHOWN = 7;
const FLAME_HINT = "Click to zoom. Press c over a function for its callers and callees.";

class Flame {
  // onZoom gets a path of frame ids, and onChoose a frame.
  constructor(profile, onZoom, onChoose) {
    Object.assign(this, { profile, onZoom, onChoose, rows: [], cursor: null, hovered: null });
    this.canvas = byId("flame");
    this.scroller = byId("scroller");
    this.scroller.addEventListener("scroll", () => this.paint());
    this.canvas.addEventListener("mousemove", (event) => this.hover(event));
    this.canvas.addEventListener("mouseleave", () => this.hover(null));
    this.canvas.addEventListener("click", (event) => this.zoom(this.spotAt(event)?.box));
    this.canvas.addEventListener("focus", () => {
      if (this.canvas.matches(":focus-visible") && this.rows.length) this.moveCursor(null);
    });
    this.canvas.addEventListener("blur", () => this.hover(null));
    byId("to-calls").addEventListener("click", () => onChoose(this.focus.frame));
    this.showLegend();
  }

  showLegend() {
    const { frames, hasBase, data } = this.profile;
    const kinds = new Map([["user"], ["kernel"]]);
    for (const { id, kind, colour } of frames) if (id && kind !== "marker") kinds.set(kind, colour);
    let entries = [...kinds].filter(([, colour]) => colour);
    const inlined = data.sites.findIndex((value, i) => i % 3 === 1 && value);
    if (inlined > 0)
      entries.push(["inlined (paler)", frames[data.sites[inlined - 1]].inlinedColour]);
    if (hasBase) {
      entries = [
        ["new", changeColour(0, 1)],
        ["grew", changeColour(1, 3)],
        ["same", changeColour(1, 1)],
        ["shrank", changeColour(3, 1)],
        ["gone", changeColour(1, 0)],
      ];
    }
    const items = entries.map(([name, colour]) => element("span", {}, swatch(colour), name));
    byId("legend").replaceChildren(...items);
  }

  // Follows the path as far as the selection has it.
  focusOn(root, path) {
    let focus = root;
    for (const id of path) {
      const child = focus.children.find((box) => box.frame.id === id);
      if (!child) break;
      focus = child;
    }
    if (focus !== this.focus) {
      this.scroller.scrollTop = 0;
      this.cursor &&= focus;
      this.hover(null);
    }
    this.focus = focus;
    this.showBreadcrumb();
  }

  show() {
    this.layOut();
    this.paint();
    this.showStatus();
  }

  showStatus() {
    const { cursor, profile } = this;
    const about = cursor && `${cursor.label}: ${weightText(profile.view, cursor.total)}`;
    byId("status").textContent = about ?? FLAME_HINT;
  }

  zoom(box) {
    if (box) this.onZoom(box.path.slice(1).map(({ frame }) => frame.id));
  }

  showBreadcrumb() {
    const { path } = this.focus;
    const hidden = path.length - CRUMBS_SHOWN;
    const crumbs = (hidden > 1 ? [path[0], ...path.slice(hidden + 1)] : path).flatMap((box, i) => {
      const name = box.label;
      const properties = { className: "plain name", title: name, onclick: () => this.zoom(box) };
      const gap = i === 1 && hidden > 1 ? `› ${hidden} more ›` : "›";
      return [element("span", {}, gap), element("button", properties, name)];
    });
    byId("breadcrumb").replaceChildren(...crumbs.slice(1));
  }

  // A spot is a box's place in a row. One with no box stands for its parent's narrow children.
  layOut() {
    const width = (this.width = byId("spacer").clientWidth);
    const scale = width / this.focus.size;
    const top = this.focus.size ? this.focus.path.slice(-CALLERS_SHOWN - 1) : [];
    this.rows = top.map((box) => [{ box, x: 0, width }]);
    for (let row = this.rows.at(-1); row?.length;) {
      const next = [];
      for (const spot of row) if (spot.box) this.placeChildren(spot, scale, next);
      if (next.length) this.rows.push(next);
      row = next;
    }
    const height = Math.max(this.rows.length * ROW, this.scroller.clientHeight);
    byId("spacer").style.height = `${height}px`;
  }

  placeChildren({ box: parent, x }, scale, row) {
    const rest = { x, width: 0, count: 0, total: 0, isMatch: false };
    for (const box of parent.children) {
      const width = box.size * scale;
      if (width >= NARROWEST) {
        row.push({ box, x: rest.x, width });
        rest.x += width;
      } else {
        rest.width += width;
        rest.total += box.total;
        rest.count++;
        rest.isMatch ||= box.frame.isMatch;
      }
    }
    if (rest.width >= NARROWEST / 2) row.push(rest);
  }

  colourOf(box) {
    if (!box) return this.colours.line;
    if (this.profile.hasBase) return changeColour(box.base, box.total);
    return box.isInlined ? box.frame.inlinedColour : box.frame.colour;
  }

  paint() {
    const { scrollTop, clientHeight } = this.scroller;
    const context = clearCanvas(this.canvas, this.width, clientHeight);
    const names = ["match", "line", "ink", "shade", "dim", "mono"];
    this.colours = Object.fromEntries(names.map((name) => [name, themeColour(name)]));
    this.canvas.style.height = `${clientHeight}px`;
    context.font = `12px ${this.colours.mono}`;
    context.fillStyle = context.strokeStyle = this.colours.ink;
    this.charWidth = context.measureText("m").width;
    if (!this.rows.length) context.fillText("Nothing was recorded in this selection.", 0, ROW);
    const last = Math.min((scrollTop + clientHeight) / ROW, this.rows.length);
    for (let i = Math.floor(scrollTop / ROW); i < last; i++) {
      for (const spot of this.rows[i]) this.paintSpot(context, spot, i * ROW - scrollTop);
    }
  }

  paintSpot(context, spot, y) {
    const { box, x } = spot;
    const width = spot.width > 3 ? spot.width - 1 : spot.width;
    const isMatch = box ? box.frame.isMatch : spot.isMatch;
    const isDim = box?.depth < this.focus.depth || (this.profile.matches && !isMatch);
    context.globalAlpha = isDim ? this.colours.dim : this.colours.shade;
    context.fillStyle = isMatch ? this.colours.match : this.colourOf(box);
    context.fillRect(x, y, width, ROW - 1);
    context.globalAlpha = 1;
    if (!box) return;
    const columns = Math.floor((width - 6) / this.charWidth);
    if (columns >= 3) {
      const name = box.label;
      const cut = () => `${[...name.slice(0, 2 * columns)].slice(0, columns - 1).join("")}…`;
      context.fillStyle = "#111";
      context.fillText(name.length > columns ? cut() : name, x + 4, y + 13, width - 6);
    }
    if (box === this.cursor || box === this.hovered) {
      context.lineWidth = box === this.cursor ? 2 : 1;
      context.strokeRect(x + 0.5, y + 0.5, width - 1, ROW - 2);
    }
  }

  spotAt(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const row = this.rows[Math.floor((event.clientY - top + this.scroller.scrollTop) / ROW)];
    const at = event.clientX - left;
    return row?.find(({ x, width }) => at >= x && at < x + width);
  }

  describe(box) {
    const { functions, whole } = this.profile.costs;
    const everywhere = functions[box.frame.id];
    const costs = [["Total", [box.total, box.base, whole]]];
    if (!box.shape.isInverted) costs.push(["Self", [box.self, box.baseSelf, whole]]);
    if (this.focus.parent && box.depth > this.focus.depth && !this.profile.hasBase) {
      costs.push(["Of the zoom", [box.total, box.base, this.focus.total]]);
    }
    if (everywhere && (everywhere.total !== box.total || box.shape.isInverted)) {
      costs.push(["Total, anywhere", [everywhere.total, everywhere.base, whole]]);
      costs.push(["Self, anywhere", [everywhere.self, everywhere.baseSelf, whole]]);
    }
    return describeFunction(this.profile, box.frame, costs, box);
  }

  showTooltip(content, x, y) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !content;
    if (!content) return;
    tooltip.replaceChildren(...content);
    tooltip.style.left = "0";
    const { offsetWidth, offsetHeight } = tooltip;
    tooltip.style.left = `${Math.max(Math.min(x + 14, innerWidth - offsetWidth - 8), 0)}px`;
    tooltip.style.top = `${y + 20 + offsetHeight > innerHeight ? y - offsetHeight - 14 : y + 20}px`;
  }

  hover(event) {
    const spot = event && this.spotAt(event);
    const box = spot?.box ?? null;
    const rest = () =>
      `${spot.count} too narrow to draw: ${weightText(this.profile.view, spot.total)}`;
    this.showTooltip(spot && (box ? this.describe(box) : [rest()]), event?.clientX, event?.clientY);
    this.canvas.style.cursor = box ? "pointer" : "";
    if (box === this.hovered) return;
    this.hovered = box;
    this.paint();
  }

  moveCursor(key) {
    const spots = (row) => this.rows[row]?.filter((spot) => spot.box) ?? [];
    const rowOf = (box) => box.depth - this.rows[0][0].box.depth;
    const isDrawn = (box) => box && spots(rowOf(box)).some((spot) => spot.box === box);
    const from = isDrawn(this.cursor) ? this.cursor : this.focus;
    const beside = spots(rowOf(from)).map((spot) => spot.box);
    const to = {
      ArrowUp: from.parent,
      ArrowDown: from.children[0],
      ArrowLeft: beside[beside.indexOf(from) - 1],
      ArrowRight: beside[beside.indexOf(from) + 1],
    }[key];
    this.cursor = isDrawn(to) ? to : from;
    this.hovered = null;
    const row = rowOf(this.cursor);
    const { scrollTop, clientHeight } = this.scroller;
    this.scroller.scrollTop = Math.min(
      Math.max(scrollTop, (row + 1) * ROW - clientHeight),
      row * ROW,
    );
    const { left, top } = this.canvas.getBoundingClientRect();
    const { x } = spots(row).find((spot) => spot.box === this.cursor);
    const y = top + row * ROW - this.scroller.scrollTop;
    this.showTooltip(this.describe(this.cursor), left + x, y + 4);
    this.showStatus();
    this.canvas.focus({ preventScroll: true });
    this.paint();
  }

  // Gives whether the key was used. Other controls keep their arrows.
  onKey({ key, target }) {
    const pointed = this.hovered ?? this.cursor ?? this.focus;
    const takesArrows = this.rows.length && (target === this.canvas || target === document.body);
    if (key.startsWith("Arrow") && takesArrows) this.moveCursor(key);
    else if (key === "Enter" && target === this.canvas) this.zoom(this.cursor);
    else if (key === "Backspace") this.zoom(this.focus.parent);
    else if (key === "c" && pointed.parent) this.onChoose(pointed.frame);
    else return false;
    return true;
  }
}
