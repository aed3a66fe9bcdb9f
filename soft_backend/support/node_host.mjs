// Runs a generated module for nnc, through the interface that its users see. Each message on
// standard input and output is a length and that many bytes. cpp_backend/node_backend.cc is the
// other side.
import { readSync, writeSync } from "node:fs";

const MOST_TIMED_RUNS = 20e6;

function read(count) {
  const bytes = new Uint8Array(count);
  for (let done = 0; done < count; ) {
    const got = readSync(0, bytes, done, count - done);
    if (got === 0) process.exit();
    done += got;
  }
  return bytes.buffer;
}

function receive(type) {
  return new type(read(new Uint32Array(read(4))[0]));
}

function send(...arrays) {
  const parts = arrays.flatMap((array) => [Uint32Array.of(array.byteLength), array]);
  const bytes = Buffer.concat(parts.map((p) => Buffer.from(p.buffer, p.byteOffset, p.byteLength)));
  for (let done = 0; done < bytes.length; ) done += writeSync(1, bytes, done);
}

const source = Buffer.from(receive(Uint8Array)).toString("base64");
const net = await import(`data:text/javascript;base64,${source}`);
const model = await net.load(receive(Uint8Array), receive(Uint8Array));

// Tensors travel in the program's order, in which state is among the others.
const [inputs, outputs] = [[], []];
for (const port of [...net.inputs, ...net.states]) inputs[port.index] = port;
for (const port of [...net.outputs, ...net.states]) outputs[port.next ?? port.index] = port;
const isState = (port) => "next" in port;

let given;
let dims;
let lengths; // of the state that grows, as the last run found them

function run() {
  const sizes = receive(BigInt64Array);
  dims = Object.fromEntries(net.dims.map(({ name }, i) => [name, Number(sizes[i])]));
  const arrays = inputs.map((port) => [port, receive(port.type)]);
  for (const [port, array] of arrays) if (isState(port)) model.state[port.name].set(array);
  const counts = new Set(net.states.map((port) => port.grows?.length));
  lengths = arrays.filter(([p]) => counts.has(p.name)).map(([p, a]) => [model.state[p.name], a[0]]);
  given = Object.fromEntries(arrays.filter(([p]) => !isState(p)).map(([p, a]) => [p.name, a]));
  try {
    const out = model.run(given, dims);
    const results = outputs.flatMap((port) => [
      BigInt64Array.from(isState(port) ? port.shape : model.shapes[port.name], BigInt),
      (isState(port) ? model.state : out)[port.name],
    ]);
    send(Int32Array.of(0), ...results);
  } catch (error) {
    if (!error.step) throw error;
    send(Int32Array.of(error.step));
  }
}

function repeatLastRun(seconds) {
  const microseconds = [];
  let last = performance.now();
  for (const end = last + seconds * 1e3; last <= end && microseconds.length < MOST_TIMED_RUNS; ) {
    for (const [state, length] of lengths) state[0] = length;
    model.run(given, dims);
    const now = performance.now();
    microseconds.push((now - last) * 1e3);
    last = now;
  }
  send(Float64Array.from(microseconds));
}

for (;;) {
  const [seconds] = receive(Float64Array);
  if (seconds === undefined) run();
  else repeatLastRun(seconds);
}
