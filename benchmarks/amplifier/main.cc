// Times the generated model `amp` and the builds of loop.cc in turns, once they agree. It takes the
// seconds to spend, and prints the nanoseconds that each needs for a sample.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

// amplifiers.py defines these, over the code that it generates.
namespace generated {
void in_blocks(const float* x, float* y, int count);
void one_by_one(const float* x, float* y, int count);
std::size_t model_bytes();
}  // namespace generated

namespace plain {
void load(const char* bytes);
void run(const float* x, float* y, int count);
}  // namespace plain

namespace tuned {
void load(const char* bytes);
void run(const float* x, float* y, int count);
}  // namespace tuned

namespace {

using Clock = std::chrono::steady_clock;
using Run = void (*)(const float* x, float* y, int count);

constexpr int kBlock = 512;
constexpr float kTolerance = 1e-4F;

struct Contender {
  Run run;
  std::vector<float> y = std::vector<float>(kBlock);
  std::vector<double> nanoseconds{};
};

}  // namespace

int main(int, char** arguments) {
  std::ifstream file("weights.bin", std::ios::binary);
  const std::string weights(std::istreambuf_iterator<char>(file), {});
  plain::load(weights.data());
  tuned::load(weights.data());

  std::vector<float> x(kBlock);
  for (int i = 0; i < kBlock; ++i) x[i] = 0.5F * std::sin(0.07F * i) + 0.2F * std::sin(0.9F * i);
  Contender all[] = {{plain::run}, {tuned::run}, {generated::in_blocks}, {generated::one_by_one}};
  const auto end = Clock::now() + std::chrono::duration<double>(std::stod(arguments[1]));
  do {
    for (Contender& each : all) {
      const auto start = Clock::now();
      each.run(x.data(), each.y.data(), kBlock);
      const std::chrono::duration<double, std::nano> time = Clock::now() - start;
      each.nanoseconds.push_back(time.count() / kBlock);
      const auto is_close = [](float a, float b) { return std::abs(a - b) <= kTolerance; };
      if (!std::equal(each.y.begin(), each.y.end(), all[0].y.begin(), is_close)) {
        std::fputs("the results differ\n", stderr);
        return 1;
      }
    }
  } while (Clock::now() < end);

  for (Contender& each : all) {
    std::sort(each.nanoseconds.begin(), each.nanoseconds.end());
    std::printf("%f ", each.nanoseconds[each.nanoseconds.size() / 2]);
  }
  std::printf("%zu\n", generated::model_bytes());
}
