// SPDX-License-Identifier: GPL-2.0-or-later
// usage: node trace_processor.js UI_FOLDER
// Does what `trace_processor_shell --stdiod` does, with the WebAssembly build in Perfetto's UI.
'use strict';
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const load = (name) => fs.readFileSync(path.join(process.argv[2], name));

// The engine was built to be a web worker, and downloads its code with a blocking request.
globalThis.self = globalThis;
globalThis.location = { href: '' };
globalThis.WorkerGlobalScope = class {};
globalThis.importScripts = () => {};
globalThis.fetch = undefined;
globalThis.XMLHttpRequest = class {
  open() {}
  send() {
    this.response = load('trace_processor.wasm');
  }
};
// Standard output carries replies alone.
console.log = console.info = console.debug = console.error;

vm.runInThisContext(load('engine_bundle.js').toString());

setImmediate(() => {
  // A reply points into the engine's memory, so it is copied.
  const port = { postMessage: (reply) => process.stdout.write(Buffer.from(reply)) };
  globalThis.onmessage({ data: port });
  process.stdin.on('data', (data) => port.onmessage({ data }));
});
