// SPDX-License-Identifier: GPL-2.0-or-later
// usage: node linting.js NODE_MODULES ROUNDS
// Real work for ESLint, which lints one of its own dependencies over and over.
"use strict";

const fs = require("fs");

const [modules, rounds] = process.argv.slice(2);
const { Linter } = require(`${modules}/eslint`);
const { configs } = require(`${modules}/@eslint/js`);
const source = fs.readFileSync(`${modules}/esquery/dist/esquery.js`, "utf8");

function lintOnce() {
  new Linter().verify(source, configs.recommended);
}

function lintAll() {
  for (let i = 0; i < Number(rounds); i++) lintOnce();
}

lintOnce();
lintAll();
setTimeout(() => {}, 500); // so that all its code can still be read
