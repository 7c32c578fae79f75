// SPDX-License-Identifier: GPL-2.0-or-later
// usage: known_stacks.js SECONDS wait|go PART...
// Spends that much CPU time in each part. A line that calls says whom, so any stack can be judged.
"use strict";
const { fork } = require("child_process");
const fs = require("fs");
const { Worker, isMainThread, workerData } = require("worker_threads");

const [seconds, start, ...parts] = isMainThread ? process.argv.slice(2) : workerData;
const never = new Int32Array(new SharedArrayBuffer(4));
let kept;

function spin(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = (sum + i * i) % 1000003;
  return sum;
}

function nap(ms) {
  return Atomics.wait(never, 0, 0, ms);
}

function inner(count) {
  return spin(count) + 1; // calls spin
}

function plain() {
  let sum = 0;
  for (let i = 0; i < 200; i++) sum += inner(1000); // calls inner
  return sum;
}

class Shape {
  constructor() {
    this.size = spin(50000); // calls spin
  }

  get area() {
    return spin(50000); // calls spin
  }
}

function* numbers() {
  for (let i = 0; i < 5; i++) yield spin(10000); // calls spin
}

function größe() {
  return spin(50000); // calls spin
}

function methods() {
  const shape = new Shape(); // calls Shape
  kept = shape.area; // calls area
  kept = [...numbers()]; // calls numbers
  return größe(); // calls größe
}

function makeFirst(work, amount) {
  return function first() {
    return work(amount) + 1; // calls spin nap
  };
}

function makeSecond(work, amount) {
  return function second() {
    return work(amount) + 2; // calls spin nap
  };
}

function invoke(closure) {
  kept = new Array(8000).fill(closure); // so that the collector runs all the time
  return closure(); // calls first second
}

function closures() {
  for (let i = 0; i < 10; i++) {
    invoke(makeFirst(spin, 20000)); // calls invoke makeFirst
    invoke(makeSecond(spin, 20000)); // calls invoke makeSecond
  }
}

function napping() {
  for (let i = 0; i < 20; i++) invoke(makeFirst(spin, 1)); // calls invoke makeFirst
  invoke(makeFirst(nap, 20)); // calls invoke makeFirst
  invoke(makeSecond(nap, 60)); // calls invoke makeSecond
}

function compare(a, b) {
  return a - b + 0 * spin(3000); // calls spin
}

function revive(key, value) {
  return value + spin(3000); // calls spin
}

function throughNative() {
  kept = Array.from({ length: 20 }, Math.random).sort(compare); // calls compare
  kept = JSON.parse(`[${kept}, ${kept}, ${kept}]`, revive); // calls revive
}

function matching() {
  return /^(a+)+b/.test("a".repeat(18));
}

function descend(depth) {
  if (!depth) return spin(400000); // calls spin
  return descend(depth - 1) + 1; // calls descend
}

function deep() {
  return descend(300); // calls descend
}

let nrMade = 0;

function evaluated() {
  const text = (name) => `(function made_${name}() {\nreturn spin(200000); }) // ${nrMade++}`;
  eval(text("a"))(); // calls made_a text
  eval(text("b"))(); // calls made_b text
}

function heavy() {
  return spin(30000); // calls spin
}

function light() {
  let sum = 0;
  for (let i = 0; i < 15000; i++) sum = (sum + i * i) % 1000003;
  return sum;
}

function shares() {
  for (let i = 0; i < 50; i++) kept = heavy() + light(); // calls heavy light
}

function inChild() {
  return spin(200000); // calls spin
}

function inWorker() {
  return spin(200000); // calls spin
}

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function repeat(part) {
  const end = cpuSeconds() + (part === napping ? 0 : Number(seconds)); // calls cpuSeconds
  for (let i = 0; part === napping && i < 6; i++) part(); // calls napping
  while (cpuSeconds() < end) part(); // calls cpuSeconds PART
}

const PARTS = { plain, methods, closures, napping, throughNative, matching, deep, evaluated };
Object.assign(PARTS, { shares, inChild, inWorker });

function ended(other) {
  return new Promise(other.on.bind(other, "exit"));
}

function pause() {
  fs.writeSync(1, "ready\n");
  fs.readSync(0, Buffer.alloc(1));
}

async function main() {
  if (start === "wait") pause(); // calls pause
  for (const part of parts) {
    if (part === "pause") {
      pause(); // calls pause
    } else if (part === "forked") {
      await ended(fork(__filename, [seconds, "go", "inChild"])); // calls ended
    } else if (part === "worker") {
      const data = { workerData: [seconds, "go", "inWorker"] };
      await ended(new Worker(__filename, data)); // calls ended
    } else {
      repeat(PARTS[part]); // calls repeat
    }
  }
  nap(300); // calls nap, so that all its code can still be read
}

main(); // calls main
