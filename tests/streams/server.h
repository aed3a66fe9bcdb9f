// Streams that go through a batch, beside twins that run alone.
#pragma once

#include <deque>

#include "interpreter/batch.h"
#include "tests/support/models.h"

namespace nnc::test {

class Server {
 public:
  Server(std::shared_ptr<const Model> model, Options options, int streams) {
    options.streams = streams;
    const auto session = std::make_shared<const Session>(std::move(model), std::move(options));
    batch.emplace(session);
    for (int i = 0; i < streams; ++i) {
      runners.emplace_back(session);
      twins.emplace_back(session);
    }
  }

  // One call, with feeds for the streams that take part. Each must get what its twin does.
  ::testing::AssertionResult agrees(const std::map<int, Feeds>& call, double tolerance = 1e-5) {
    batch->run(turns_for(call));
    for (const auto& [stream, feeds] : call) {
      const std::vector<Data>& alone = twins[stream].run(feeds);
      for (std::size_t i = 0; i < alone.size(); ++i) {
        auto same = matches(runners[stream].results()[i], alone[i], tolerance);
        if (!same) return same << " in output " << i << " of stream " << stream;
      }
    }
    return ::testing::AssertionSuccess();
  }

  std::vector<Turn> turns_for(const std::map<int, Feeds>& call) {
    std::vector<Turn> turns;
    turns.reserve(call.size());
    for (const auto& [stream, feeds] : call) turns.push_back({&runners[stream], &feeds});
    return turns;
  }

  bool went_together() { return batch->executable() != nullptr; }

  std::optional<Batch> batch;
  std::deque<Runner> runners, twins;
};

}  // namespace nnc::test
