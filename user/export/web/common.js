// SPDX-License-Identifier: GPL-2.0-or-later
// What the SVG and the HTML report share. Numbers read as they do in style.c and table.c.
/* exported changeColour, describeWeight, matcher */
"use strict";

const COUNT_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const SCALES = {
  nanoseconds: [1000, "ns", "us", "ms", "s"],
  bytes: [1024, "B", "KiB", "MiB", "GiB", "TiB"],
};

// A time that marks a moment also gets the digits that tell it from one `least` away.
function amount(unit, number, least = Infinity) {
  if (number === null) return "-";
  if (unit === "count") {
    return COUNT_FORMAT.format(Math.abs(number) < 100 ? number : Math.round(number));
  }
  if (unit === "share") return `${(100 * number).toFixed(1)}%`;
  if (unit === "ratio") return number.toFixed(2);
  if (!SCALES[unit]) return String(number);
  const [step, ...names] = SCALES[unit];
  let size = Math.abs(number);
  let name = 0;
  for (; name < names.length - 1 && size >= step - 0.5; name++) size /= step;
  const usual = size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  const digits = size.toFixed(name && Math.max(usual, Math.ceil(Math.log10(step ** name / least))));
  return `${number < 0 ? "-" : ""}${digits} ${names[name]}`;
}

function weightText({ unit, counted }, weight) {
  const word = weight === 1 ? counted.replace(/s$/, "") : counted;
  return unit === "count" ? `${amount(unit, weight)} ${word}` : amount(unit, weight);
}

function percent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}

// With its share of the whole, or, if there is a base, with its change.
function describeWeight(view, weight, base, whole) {
  const now = weightText(view, weight);
  if (base === undefined) return `${now}, ${percent(weight, whole)}`;
  if (!base) return weight ? `${now}, new` : now;
  if (!weight) return `gone, was ${weightText(view, base)}`;
  const change = ((100 * (weight - base)) / base).toFixed(1);
  return `${now}, was ${amount(view.unit, base)} (${change.startsWith("-") ? "" : "+"}${change}%)`;
}

function changeColour(before, after) {
  if (!before !== !after) return after ? "rgb(247,192,74)" : "rgb(99,207,176)";
  const change = Math.min((1.5 * Math.abs(after - before)) / Math.max(after, before) || 0, 1);
  const full = after > before ? [0xf4, 0x70, 0x5f] : [0x5f, 0x9f, 0xf2];
  return `rgb(${full.map((level) => Math.round(0xe2 + (level - 0xe2) * change))})`;
}

// Text such as "f(int)" is found as typed, and also as a pattern unless it is a frame's very name.
function matcher(query, frames) {
  const flags = query === query.toLowerCase() ? "i" : "";
  const literal = query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const isName = frames.some((frame) => frame.name === query);
  try {
    return new RegExp(isName ? literal : `${new RegExp(query).source}|${literal}`, flags);
  } catch {
    return new RegExp(literal, flags);
  }
}
