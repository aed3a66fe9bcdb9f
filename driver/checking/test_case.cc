#include "driver/checking/test_case.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "driver/system/console.h"
#include "importers/load.h"
#include "importers/onnx/data_proto.h"
#include "interpreter/runner.h"
#include "io/files.h"

namespace nnc {
namespace {

using Verdict = CaseResult::Verdict;

constexpr char kStreamFolder[] = "stream";

bool is_case_model(const std::string& name) {
  return std::ranges::count(case_model_names(), name) > 0;
}
bool is_model(const std::string& name) { return is_case_model("model." + extension(name)); }
bool is_data_set(const std::string& name) { return name.starts_with("test_data_set"); }

std::vector<std::string> entries(const std::string& directory, bool (*wanted)(const std::string&)) {
  std::vector<std::string> names = list_directory(directory);
  std::erase_if(names, std::not_fn(wanted));
  return names;
}

std::string model_of(const std::string& directory) {
  const std::vector<std::string> models = entries(directory, is_model);
  if (models.size() == 1) return join_path(directory, models[0]);
  const auto usual = std::ranges::find_if(models, is_case_model);
  return join_path(directory, usual != models.end() ? *usual : case_model_names().front());
}

// Links may form a cycle, so each folder is visited once.
void collect_cases(const std::string& directory, std::set<std::string>& visited,
                   std::vector<std::string>& cases) {
  const std::vector<std::string> names = list_directory(directory);
  if (!visited.insert(std::filesystem::canonical(directory)).second) return;
  if (std::ranges::any_of(names, is_data_set) || std::ranges::any_of(names, is_case_model)) {
    cases.push_back(directory);
    return;
  }
  for (const std::string& name : names) {
    const std::string path = join_path(directory, name);
    if (is_directory(path)) collect_cases(path, visited, cases);
  }
}

std::string numbered(const std::string& data_set, std::string_view kind, std::size_t number) {
  return join_path(data_set, fmt::format("{}_{}.pb", kind, number));
}

Feeds read_feeds(const Session& session, const std::string& data_set) {
  const std::vector<Declaration>& inputs = session.model().inputs;
  if (exists(numbered(data_set, "input", inputs.size()))) {
    invalid("it has more inputs than the model's {}", inputs.size());
  }
  Feeds feeds;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string path = numbered(data_set, "input", i);
    if (session.options().frozen.contains(inputs[i].name) || !exists(path)) continue;
    feeds[inputs[i].name] = read_onnx_data(path, inputs[i], session.options().limits).data;
  }
  return feeds;
}

std::vector<Data> read_expected(const Session& session, const std::string& data_set) {
  const std::vector<Declaration>& outputs = session.model().outputs;
  if (exists(numbered(data_set, "output", outputs.size()))) {
    invalid("it has more outputs than the model's {}", outputs.size());
  }
  std::vector<Data> expected;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    expected.push_back(
        read_onnx_data(numbered(data_set, "output", i), outputs[i], session.options().limits).data);
  }
  return expected;
}

std::int64_t count_frames(const Data& stacked) {
  if (stacked.tensor().extents().empty()) invalid("a scalar holds no frames");
  return stacked.tensor().extents()[0];
}

Data frame_of(const Data& stacked, std::int64_t frame, std::int64_t frames) {
  if (count_frames(stacked) != frames) invalid("its tensors differ in their numbers of frames");
  const Tensor& all = stacked.tensor();
  return Tensor::borrow(all.dtype(), {all.extents().begin() + 1, all.extents().end()},
                        all.data() + all.byte_size() / frames * frame);
}

// A stream's tensors are consecutive frames, stacked on a first axis. State is carried along them.
void run_data_set(const Session& session, Runner& runner, const std::string& data_set,
                  const Tolerance& tolerance, CaseResult& result) {
  const Feeds feeds = read_feeds(session, data_set);
  const bool is_stream = base_name(data_set) == kStreamFolder;
  const std::vector<Data> expected =
      is_stream ? read_expected(session, data_set) : std::vector<Data>();
  const auto judge = [&](const std::vector<Data>& actual, const std::vector<Data>& wanted,
                         const std::string& place) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const Comparison comparison = compare(actual.at(i), wanted[i], tolerance);
      result.largest_error = std::max(result.largest_error, comparison.largest_error);
      if (comparison.difference.empty() || result.verdict != Verdict::passed) continue;
      result.verdict = Verdict::wrong;
      result.reason = fmt::format("{}: output {}: {}", place,
                                  quote(session.model().outputs[i].name), comparison.difference);
    }
  };
  runner.reset();
  if (!is_stream) {
    const std::vector<Data>& actual = runner.run(feeds);
    return judge(actual, read_expected(session, data_set), printable(base_name(data_set)));
  }
  for (std::int64_t frame = 0, frames = count_frames(expected.at(0)); frame < frames; ++frame) {
    Feeds given = feeds;
    std::vector<Data> wanted = expected;
    for (auto& [name, data] : given) data = frame_of(feeds.at(name), frame, frames);
    for (std::size_t i = 0; i < wanted.size(); ++i)
      wanted[i] = frame_of(expected[i], frame, frames);
    judge(runner.run(given), wanted, fmt::format("{}, frame {}", kStreamFolder, frame));
  }
}

}  // namespace

std::vector<std::string> find_cases(const std::string& directory) {
  std::set<std::string> visited;
  std::vector<std::string> cases;
  collect_cases(directory, visited, cases);
  return cases;
}

std::vector<PlannedRun> plan_case(const std::string& directory, const SessionLoader& load) {
  std::vector<PlannedRun> runs;
  try {
    const std::shared_ptr<const Session> session = load(model_of(directory));
    for (const std::string& name : entries(directory, is_data_set)) {
      const Feeds feeds = read_feeds(*session, join_path(directory, name));
      runs.push_back({feeds, session->specialize_for(feeds)});
    }
  } catch (const std::exception&) {
    return runs;
  }
  return runs;
}

CaseResult run_case(const std::string& directory, const SessionLoader& load,
                    const Tolerance& tolerance) {
  CaseResult result;
  const auto refuse = [&](const std::exception& exception) {
    if (result.verdict != Verdict::wrong) result = {Verdict::refused, 0, describe(exception)};
  };
  try {
    std::vector<std::string> data_sets = entries(directory, is_data_set);
    if (data_sets.empty()) invalid("it has no test_data_set_N folder");
    if (is_directory(join_path(directory, kStreamFolder))) data_sets.emplace_back(kStreamFolder);
    const std::shared_ptr<const Session> session = load(model_of(directory));
    Runner runner(session);
    for (const std::string& name : data_sets) {
      about(printable(name),
            [&] { run_data_set(*session, runner, join_path(directory, name), tolerance, result); });
    }
  } catch (const Error& error) {
    refuse(error);
  } catch (const std::bad_alloc& error) {
    refuse(error);
  } catch (const std::logic_error& error) {
    refuse(error);
  }
  return result;
}

CaseResult run_case(const std::string& directory, const Options& options,
                    const std::shared_ptr<const Backend>& backend, const Tolerance& tolerance) {
  const auto load = [&](const std::string& path) {
    auto model = std::make_shared<const Model>(load_model(path, options.limits));
    return std::make_shared<const Session>(std::move(model), options, backend);
  };
  return run_case(directory, load, tolerance);
}

}  // namespace nnc
