// SPDX-License-Identifier: GPL-2.0-or-later
// Redraws the flamegraph of svg.c to fit the window, to zoom and to search.
/* global changeColour, describeWeight, matcher, percent */
"use strict";
(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const HINT = "Click to zoom, / to search, Esc to reset";
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  const svg = byId("data").ownerSVGElement;
  const frames = data.frames.map(([name, colour, kind, file]) => ({ name, colour, kind, file }));
  const calls = readCalls();
  const callOfBox = new WeakMap();
  let focus = calls[0];
  let width = 0;
  let height = 0;
  let footerHeight = 0;

  function readCalls() {
    const stride = data.hasBase ? 7 : 4;
    const all = [];
    const path = [];
    for (let i = 0; i < data.calls.length; i += stride) {
      const numbers = data.calls.slice(i, i + stride);
      const [frame, depth, total, self, base, baseSelf, size = total] = numbers;
      const caller = path[depth - 1];
      path[depth] = { frame: frames[frame], depth, total, self, base, baseSelf, size, caller };
      path[depth].callees = [];
      caller?.callees.push(path[depth]);
      all.push(path[depth]);
    }
    return all;
  }

  function add(parent, tag, attributes = {}, text = "", namespace = SVG) {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return parent.appendChild(element);
  }

  const addHtml = (parent, tag, attributes, text) => add(parent, tag, attributes, text, HTML);
  const textsIn = (id) => [...byId(id).querySelectorAll("text")].map((text) => text.textContent);

  function describe(call) {
    const { name, kind, file } = call.frame;
    const cost = (weight, base) => describeWeight(data, weight, base, calls[0].total);
    const total = `${name} (${cost(call.total, call.base)})`;
    return [total, `self: ${cost(call.self, call.baseSelf)}`, kind, file].filter(Boolean);
  }

  function fit(name, columns) {
    const widthOf = (character) => (character >= "\u3000" ? 2 : 1);
    let used = 0;
    let kept = "";
    for (const character of name) {
      used += widthOf(character);
      if (used > columns) return `${kept}..`;
      if (used <= columns - 2) kept += character;
    }
    return name;
  }

  function drawBox(parent, call, x, span) {
    const y = -(call.depth + 1) * data.row;
    const columns = Math.floor((span - 2 * data.inset) / data.charWidth);
    const box = add(parent, "g");
    box.classList.toggle("caller", call.depth < focus.depth);
    box.classList.toggle("match", call.frame.isMatch === true);
    callOfBox.set(box, call);
    add(box, "title", {}, describe(call).join("\n"));
    const fill = data.hasBase ? changeColour(call.base, call.total) : call.frame.colour;
    add(box, "rect", { x, y, width: span, height: data.row - 1, fill });
    if (columns >= 3) {
      add(box, "text", { x: x + data.inset, y: y + 12 }, fit(call.frame.name, columns));
    }
  }

  // Gives how many rows it drew.
  function drawBoxes(span) {
    const boxes = document.createDocumentFragment();
    const scale = span / focus.size;
    const pending = [[focus, data.margin]];
    let rows = 0;
    for (let call = focus.caller; call; call = call.caller) drawBox(boxes, call, data.margin, span);
    for (const [call, left] of pending) {
      drawBox(boxes, call, left, call.size * scale);
      rows = call.depth + 1;
      let x = left;
      for (const callee of call.callees) {
        if (callee.size * scale >= data.narrowest) pending.push([callee, x]);
        x += callee.size * scale;
      }
    }
    byId("boxes").replaceChildren(boxes);
    return rows;
  }

  // Gives the height that the bar takes at the window's width.
  function fitBar(bar) {
    bar.parentNode.setAttribute("width", width);
    bar.parentNode.setAttribute("height", bar.offsetHeight);
    return bar.offsetHeight;
  }

  // The picture only ever grows, and at its top, so that rows stay under the pointer.
  function draw() {
    width = svg.getBoundingClientRect().width;
    const rows = drawBoxes(Math.max(width - 2 * data.margin, 1));
    footerHeight = fitBar(footer);
    const growth = Math.max(fitBar(header) + rows * data.row + footerHeight - height, 0);
    height += growth;
    svg.setAttribute("height", height);
    byId("boxes").setAttribute("transform", `translate(0 ${height - footerHeight})`);
    reset.disabled = focus === calls[0];
    window.scrollBy(0, growth);
    pinBars();
    showMatched();
    if (svg.getBoundingClientRect().width < width) draw(); // a scroll bar has appeared
  }

  function pinBars() {
    const bottom = Math.min(height, window.scrollY + window.innerHeight);
    byId("header").setAttribute("transform", `translate(0 ${window.scrollY})`);
    byId("footer").setAttribute("transform", `translate(0 ${bottom - footerHeight})`);
  }

  // Now and before. A stack counts once, however many of its frames match.
  function matchedWeights() {
    for (let call = focus; call; call = call.caller) {
      if (call.frame.isMatch) return [focus.total, focus.base];
    }
    const pending = [focus];
    const matches = [];
    for (const call of pending) {
      if (call.frame.isMatch) matches.push(call);
      else for (const callee of call.callees) pending.push(callee);
    }
    return ["total", "base"].map((key) => matches.reduce((sum, call) => sum + call[key], 0));
  }

  function showMatched() {
    const [weight, base] = matchedWeights();
    const cost = data.hasBase ? describeWeight(data, weight, base) : percent(weight, focus.total);
    const whole = focus === calls[0] ? "" : ` ${data.hasBase ? "in" : "of"} the zoom`;
    const text = `Matched: ${data.isPruned ? "at least " : ""}${cost}${whole}`;
    matched.textContent = search.value ? text : "";
  }

  function find() {
    const pattern = search.value ? matcher(search.value, frames) : null;
    for (const frame of frames.slice(1)) frame.isMatch = pattern?.test(frame.name) ?? false;
    byId("boxes").classList.toggle("searched", Boolean(pattern));
    for (const box of byId("boxes").children) {
      box.classList.toggle("match", callOfBox.get(box).frame.isMatch === true);
    }
    showMatched();
  }

  function zoom(call) {
    focus = call;
    draw();
  }

  function showDetails(call) {
    details.textContent = call ? describe(call).join("  |  ") : "";
  }

  function onKey(event) {
    if (event.key === "Escape") {
      search.value = "";
      search.blur();
      find();
      zoom(calls[0]);
    } else if (
      (event.key === "/" && event.target !== search) ||
      (event.key === "f" && (event.ctrlKey || event.metaKey))
    ) {
      event.preventDefault();
      search.focus({ preventScroll: true });
      search.select();
    }
  }

  // The plain image's bars are remade in HTML, which wraps to fit the window. Firefox lays out
  // nothing in an object with no height.
  function remakeBar(id) {
    byId(id).replaceChildren();
    return addHtml(add(byId(id), "foreignObject", { height: 1 }), "div", { class: "bar" });
  }

  const [heading, totals, ...notes] = textsIn("header");
  const legendNames = textsIn("legend");
  const legendColours = [...byId("legend").querySelectorAll("rect")].map((swatch) =>
    swatch.getAttribute("fill"),
  );

  const header = remakeBar("header");
  addHtml(header, "div", { id: "heading", class: "clip", title: heading }, heading);
  addHtml(header, "div", { id: "totals" }, totals);
  const controls = addHtml(header, "div", { id: "controls" });
  const matched = addHtml(controls, "output", { id: "matched" });
  const searchLabel = "Search (regular expression)";
  const searchAttributes = { id: "search", placeholder: searchLabel, "aria-label": searchLabel };
  const search = addHtml(controls, "input", searchAttributes);
  const reset = addHtml(controls, "button", { id: "reset" }, "Reset zoom");
  for (const note of notes) addHtml(header, "div", { class: "note clip", title: note }, note);

  const footer = remakeBar("footer");
  legendNames.forEach((name, i) => {
    addHtml(footer, "span", { class: "key", style: `border-color: ${legendColours[i]}` }, name);
  });
  addHtml(footer, "span", { id: "hint" }, HINT);
  const details = addHtml(footer, "div", { id: "details" });
  const callAt = (event) => callOfBox.get(event.target.parentNode);

  svg.addEventListener("click", (event) => callAt(event) && zoom(callAt(event)));
  svg.addEventListener("mouseover", (event) => showDetails(callAt(event)));
  reset.addEventListener("click", () => zoom(calls[0]));
  search.addEventListener("input", find);
  window.addEventListener("keydown", onKey);
  window.addEventListener("scroll", pinBars);
  window.addEventListener("resize", draw);

  document.title = heading;
  svg.removeAttribute("viewBox");
  svg.setAttribute("width", "100%");
  draw();
})();
