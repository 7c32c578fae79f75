// SPDX-License-Identifier: GPL-2.0-or-later
// Small parts of the page. Text only ever goes in as text, never as markup.
/* global describeWeight */
/* exported byId, clearCanvas, describeFunction, foldedStack, keepingFocus, swatch, themeColour */
"use strict";

const WAKERS_SHOWN = 8;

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

// Opens to show a stack, innermost first, a frame to a line.
function foldedStack(summary, stack) {
  const frames = element("div", { className: "name stack" }, stack.replaceAll(" < ", "\n"));
  return element("details", {}, element("summary", { className: "plain" }, ...summary), frames);
}

// Runs redraw, and gives the focus to the control that then stands where the focused one stood.
function keepingFocus(parent, redraw) {
  const controls = () => [...parent.querySelectorAll("input, button")];
  const focused = controls().indexOf(document.activeElement);
  redraw();
  controls()[focused]?.focus({ preventScroll: true });
}

function describeLines({ kind, source }, lines) {
  if (kind === "marker") {
    const more = lines.length > WAKERS_SHOWN ? ` and ${lines.length - WAKERS_SHOWN} more` : "";
    return ["Waker's TID", lines.slice(0, WAKERS_SHOWN).join(", ") + more];
  }
  const range = lines.length > 1 ? `${lines[0]}-${lines.at(-1)}` : lines[0];
  return ["Source", source && (range ? `${source}:${range}` : source)];
}

// costs holds pairs of a title and [weight, base, the whole that it is a share of].
function describeFunction(profile, frame, costs, { lines = [], isInlined = false } = {}) {
  const cost = ([weight, base, whole]) =>
    describeWeight(profile.view, weight, profile.hasBase ? base : undefined, whole);
  const kind = [frame.kind !== "marker" && frame.id && frame.kind, isInlined && "inlined"];
  return [
    element("div", { className: "name" }, frame.name),
    definitions([
      ...costs.map(([title, weights]) => [title, cost(weights)]),
      describeLines(frame, lines),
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
