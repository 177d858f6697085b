// Exercises V8's stack limit and SIGSEGV handler, worker threads and the thread pool. Then calls the addon
// whose path is the first argument.
const { once } = require("node:events");
const { promisify } = require("node:util");
const { Worker } = require("node:worker_threads");
const zlib = require("node:zlib");

// (module (memory 1) (func (export "load") (param i32) (result i32) (i32.load (local.get 0))))
const WASM_MODULE_HEX =
  "0061736d0100000001060160017f017f030201000503010001070801046c6f616400000a0901070020002802000b";

function recurse() {
  return recurse() + 1;
}

function printErrorName(action) {
  try {
    action();
  } catch (error) {
    console.log(error.name);
  }
}

async function main() {
  printErrorName(recurse);
  // V8 turns an out-of-bounds WebAssembly load into an exception in its SIGSEGV handler.
  const { instance } = await WebAssembly.instantiate(Buffer.from(WASM_MODULE_HEX, "hex"));
  printErrorName(() => instance.exports.load(1 << 20));
  const compressed = await promisify(zlib.gzip)(Buffer.alloc(1 << 22, "text"));
  console.log(zlib.gunzipSync(compressed).length);
  const worker = new Worker("require('node:worker_threads').parentPort.postMessage(6 * 7)", { eval: true });
  console.log(...(await once(worker, "message")));
  console.log(require(process.argv[2]).readValue());
}

main();
