// WebAssembly modules under Node. `make test-cross` runs this, and installs what it needs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "io/files.h"
#include "tests/generated/workshop.h"
#include "tests/support/decoder.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using testing::HasSubstr;

class Wasm : public testing::Test, protected Workshop {
 protected:
  static inline const Words kTarget = {"--target", "wasm32"};

  // Runs a script in which `net` is the module, and `wasm` and `params` are its files.
  void run_script(const std::string& body) const {
    write_file(*this / "main.mjs", R"(
      import assert from "node:assert/strict";
      import { readFileSync } from "node:fs";
      import * as net from "./net.mjs";
      const read = (name) => readFileSync(new URL(name, import.meta.url));
      const [wasm, params] = ["net.wasm", "net.params"].map(read);
    )" + body);
    must_run({"node", "--experimental-vm-modules", *this / "main.mjs"});
  }
};

TEST_F(Wasm, SileroIsSmallAndNeedsNothingFromItsHost) {
  generate(silero_vad_model(), "net", silero_flags() + kTarget);
  generate(silero_vad_model(), "net", silero_flags() + kTarget);  // replaces its own files
  EXPECT_LT(std::filesystem::file_size(*this / "net.wasm"), 100'000);
  run_script(R"(
    assert.deepEqual(WebAssembly.Module.imports(new WebAssembly.Module(wasm)), []);

    // A context with only the language's own globals, and so fewer than a worklet has.
    const vm = await import("node:vm");
    const bare = new vm.SourceTextModule(String(read("net.mjs")), { context: vm.createContext() });
    await bare.link(() => assert.fail());
    await bare.evaluate();
    const model = await bare.namespace.load(wasm, params);

    const frame = { input: Float32Array.from({ length: 512 }, (_, i) => Math.sin(i / 9) / 2) };
    const next = () => model.run(frame).output[0];
    const first = next();
    assert.notEqual(next(), first);
    model.reset();
    assert.equal(next(), first);

    await assert.rejects(net.load(wasm), /needs the bytes of net.params/);
    await assert.rejects(net.load("net.wasm", params), /expected the bytes of net.wasm/);
    await assert.rejects(net.load(wasm, wasm), { status: "bad_magic" });
    await assert.rejects(net.load(wasm, params.subarray(0, 999)), { status: "truncated" });
    await assert.rejects(net.load(wasm, Buffer.concat([params, wasm])), { status: "damaged" });
    await assert.rejects(net.load(wasm.subarray(0, 8), params), /not generated together/);
  )");
}

TEST_F(Wasm, TakesTypedArraysUnderTheTensorsOwnNames) {
  generate_from_text("net", R"(
    g (float[B, T] __proto__, int64[B] "a\"`${b}*/ é", bool[1] flag, float16[1] half,
       double[1] constructor = {2.5}) => (float[] y, int64[] where, int8[] n, float16[] same,
                                          double[] d) {
      y = Gather(__proto__, "a\"`${b}*/ é")
      where = NonZero(__proto__)
      n = Cast<to = 3>(flag)
      same = Identity(half)
      d = Exp(constructor)
    })",
                     kTarget + Words{"--dim", "B=1..4", "--dim", "T=1..3", "--embed-params"});
  run_script(R"(
    const model = await net.load(wasm);
    const odd = 'a"`${b}*/ é';
    const given = { ["__proto__"]: Float32Array.of(1, 0, 3, 4), [odd]: BigInt64Array.of(1n, 0n),
                    flag: Uint8Array.of(7), half: Uint16Array.of(0x3c00) };
    const out = model.run(given);
    assert.deepEqual(out, { y: Float32Array.of(3, 4, 1, 0), n: Int8Array.of(1),
                            where: BigInt64Array.of(0n, 1n, 1n, 0n, 0n, 1n),
                            same: given.half, d: Float64Array.of(Math.exp(2.5)) });
    assert.deepEqual(model.shapes.where, [2, 3]);

    const run = (changes, dims) => () => model.run({ ...given, ...changes }, dims);
    assert.deepEqual(run({ [odd]: BigInt64Array.of(3n, 3n, 0n, 2n) })().y, Float32Array.of(4, 4, 1, 3));
    assert.throws(run({ flag: undefined }), /input "flag": expected Uint8Array, but it is missing/);
    assert.throws(run({ flag: [1] }), /expected Uint8Array, but found Array/);
    assert.throws(run({ flg: given.flag }), /there is no input "flg"/);
    assert.throws(run({}, { B: 2, T: 3 }), /expected 6 elements for the shape \[2, 3\], found 4/);
    assert.throws(run({ [odd]: BigInt64Array.of(0n) }), /"T" is 4 by the length of input "__proto__"/);
    assert.throws(run({ [odd]: BigInt64Array.of(0n, 9n) }), { status: "bad_index" });

    // An object for each run would be at least 16 bytes.
    const { getHeapStatistics } = await import("node:v8");
    const growth = () => {
      const before = getHeapStatistics().used_heap_size;
      for (let i = 0; i < 5000; i++) model.run(given);
      return Math.abs(getHeapStatistics().used_heap_size - before);
    };
    assert(Math.min(...Array.from({ length: 20 }, growth)) < 5000);
  )");
}

TEST_F(Wasm, StateGrowsUpToItsBound) {
  generate_from_text("net", kDecoder,
                     kTarget + Words{"--state", "past.*=present.*", "--dim", "P=0..3", "--dim",
                                     "n=1..2", "--dim", "B=1"});
  run_script(R"(
    const model = await net.load(wasm, params);
    const length = model.state[net.states[0].grows.length];
    const step = (...tokens) => {
      const mask = new Float32Array(Number(length[0]) + tokens.length).fill(1);
      return model.run({ tokens: Float32Array.from(tokens), mask }).total[0];
    };
    assert.equal(step(1, 2), 33);
    assert.throws(() => step(3, 4), { status: "state_full" });
    assert.equal(step(3), 66);
    assert.deepEqual(model.state["past.key"], Float32Array.of(1, 2, 3, 10, 20, 30));
    model.reset();
    assert.equal(step(4), 44);)");
}

TEST_F(Wasm, CommandsRunUnderNode) {
  const std::string model = save_model("m", R"(
    g (float[2] x, float[2] a, float[2] b) => (float[2] total, float[2] after) {
      before = Mean(a, b)
      total = Add(x, before)
      after = Identity(total)
    })");
  write_file(*this / "x.json", "[[1, 2], [NaN, 0], [3, 4]]");
  const Words flags =
      kTarget + Words{"--state", "a=after", "--state", "b=after", "--refuse-nonfinite"};
  EXPECT_EQ(must_run(Words{nnc_binary(), "stream", model, "-i", "x=" + *this / "x.json"} + flags),
            "0 1 2\n2 4 6\n");
  EXPECT_THAT(must_run(Words{nnc_binary(), "bench", model, "--seconds", "0.01"} + flags),
              HasSubstr("with wasm32"));

  const ProcessResult without_tools = run_process(
      Words{"env", "PATH=", nnc_binary(), "compile", model, "-o", *this / "out"} + flags);
  EXPECT_THAT(without_tools.errors, HasSubstr("apt install clang lld libc++-dev-wasm32"));
  EXPECT_FALSE(exists(*this / "out"));
}

TEST_F(Wasm, SampleModelsMatch) {
  if (!shared_dir()) GTEST_SKIP() << "no sample models";
  for (const char* sample : {"/models/gtcrn", "/tflite/mlperf_kws"}) {
    must_run(Words{nnc_binary(), "check", *shared_dir() + sample} + kTarget);
  }
}

}  // namespace
}  // namespace nnc::test
