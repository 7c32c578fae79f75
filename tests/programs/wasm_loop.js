// SPDX-License-Identifier: GPL-2.0-or-later
// Calls WebAssembly's countDown(), which loops, for a third of a second of CPU time.
"use strict";

const text = (name) => [name.length, ...Buffer.from(name)];
const sized = (id, ...bytes) => [id, bytes.length, ...bytes];
// loop; local.get 0; i32.const 1; i32.sub; local.tee 0; br_if 0; end; end
const body = [0, 3, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x0b];
const bytes = [
  ...[0, ...Buffer.from("asm"), 1, 0, 0, 0],
  ...sized(1, 1, 0x60, 1, 0x7f, 0), // types: one takes an i32
  ...sized(3, 1, 0), // functions
  ...sized(7, 1, ...text("countDown"), 0, 0), // exports
  ...sized(10, 1, body.length, ...body), // code
  ...sized(0, ...text("name"), ...sized(1, 1, 0, ...text("countDown"))),
];
const wasm = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(bytes))).exports;

function callWasm() {
  const before = process.cpuUsage();
  while (process.cpuUsage(before).user < 3e5) wasm.countDown(3e6);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
}

callWasm();
