// SPDX-License-Identifier: GPL-2.0-or-later
// Reads the page's data, and the rows of numbers that packed.c wrote into it.
/* exported inGroups, readData */
"use strict";

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const DIGIT_VALUES = Uint8Array.from({ length: 128 }, (_, i) =>
  DIGITS.indexOf(String.fromCharCode(i)),
);
const MORE = 32;

function unpackColumn(text) {
  const numbers = [];
  for (let i = 0, last = 0, code = 0, scale = 1; i < text.length; i++) {
    const digit = DIGIT_VALUES[text.charCodeAt(i)];
    code += (digit % MORE) * scale;
    scale *= MORE;
    if (digit >= MORE) continue;
    last += code % 2 ? (code - 1) / 2 : -code / 2;
    numbers.push(code ? last : null);
    code = 0;
    scale = 1;
  }
  return numbers;
}

// Gives the numbers row after row, in one list.
function unpack(packed = []) {
  const columns = packed.map((column) => (Array.isArray(column) ? column : unpackColumn(column)));
  const numbers = [];
  for (let row = 0; row < columns[0]?.length; row++) {
    for (const column of columns) numbers.push(column[row]);
  }
  return numbers;
}

function inGroups(numbers, size) {
  const starts = Array.from({ length: numbers.length / size }, (_, i) => i * size);
  return starts.map((start) => numbers.slice(start, start + size));
}

function readData(text) {
  const data = JSON.parse(text);
  const unpackAll = (owner, ...keys) => keys.forEach((key) => (owner[key] = unpack(owner[key])));
  unpackAll(data, "calls", "sites", "threads");
  for (const view of data.views) {
    unpackAll(view, "samples", "intervals", "baseSamples", "findingWeights");
  }
  for (const table of data.tables) unpackAll(table, "cells");
  for (const finding of data.findings) unpackAll(finding, "intervals");
  return data;
}
