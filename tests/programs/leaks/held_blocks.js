// Keeps the only pointers to native blocks in V8's heap: each buffer's data, and each hash's state.
const { createHash } = require("node:crypto");

globalThis.objects = Array.from({ length: 200 }, () => [Buffer.alloc(10000), createHash("sha256")]);
process.exit(0);
