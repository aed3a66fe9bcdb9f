// Generated code that is cut up for threads, with and without a caller's parallel_for.
#include <gmock/gmock.h>

#include "tests/generated/workshop.h"

namespace nnc::test {
namespace {

constexpr char kQuotients[] = "g (int32[N] a, int32[N] b) => (y) { y = Div(a, b) }";

constexpr char kHosts[] = R"(
  #include <thread>
  #include <vector>
  #include "net_c.h"
  using Part = void (*)(void*, int);
  void on_threads(void* parts, int count, Part part, void* work) {
    *static_cast<int*>(parts) = count;
    std::vector<std::thread> threads;
    for (int i = 0; i < count; ++i) threads.emplace_back(part, work, i);
    for (std::thread& thread : threads) thread.join();
  }
  void backwards(void* parts, int count, Part part, void* work) {
    *static_cast<int*>(parts) = count;
    while (count > 0) part(work, --count);
  })";

constexpr char kCalls[] = R"(
  static const net::Params params;
  static net::Model model(params);
  constexpr int kSize = 100001;
  std::vector<int> a(kSize), b(kSize, 7), y;
  for (int i = 0; i < kSize; ++i) a[i] = i;
  for (const net::ParallelFor host : {net::ParallelFor{}, on_threads, backwards}) {
    for (const int size : {5, kSize}) {
      int parts = 0;
      y.assign(kSize, -1);
      model.set_parallel_for(host, &parts);
      CHECK(model.run({a.data(), b.data(), {size}}, {y.data()}) == net::Status::ok);
      CHECK(parts == (host && size == kSize ? net::kThreads : 0));
      for (int i = 0; i < kSize; ++i) CHECK(y[i] == (i < size ? i / 7 : -1));
    }
    int parts = 0;
    model.set_parallel_for(host, &parts);
    b.back() = 0;
    CHECK(model.run({a.data(), b.data(), {kSize}}, {y.data()}) == net::Status::bad_index);
    CHECK(model.failed_step() > 0);
    b.back() = 7;
  }

  static net_params c_params;
  static net_model c_model;
  net_params_init(&c_params);
  net_model_init(&c_model, &c_params);
  int parts = 0;
  net_set_parallel_for(&c_model, on_threads, &parts);
  const net_inputs in{a.data(), b.data(), {kSize}};
  const net_outputs out{y.data(), nullptr};
  CHECK(net_run(&c_model, &in, &out) == net_ok && parts == NET_THREADS);)";

TEST(GeneratedThreads, TakeAnyParallelForOrNone) {
  const Workshop shop;
  shop.generate_from_text("net", kQuotients,
                          {"--threads", "3", "--dim", "N=1..100001", "--with-c", "--embed-params"});
  shop.run_main({"net"}, kCalls, kHosts);
}

}  // namespace
}  // namespace nnc::test
