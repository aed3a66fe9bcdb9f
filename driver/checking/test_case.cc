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
  return join_path(directory, usual != models.end() ? *usual : case_model_names().back());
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

void run_data_set(const Session& session, Runner& runner, const std::string& data_set,
                  const Tolerance& tolerance, CaseResult& result) {
  const std::vector<Declaration>& outputs = session.model().outputs;
  if (exists(numbered(data_set, "output", outputs.size()))) {
    invalid("it has more outputs than the model's {}", outputs.size());
  }
  runner.reset();
  const std::vector<Data>& actual = runner.run(read_feeds(session, data_set));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Data expected =
        read_onnx_data(numbered(data_set, "output", i), outputs[i], session.options().limits).data;
    const Comparison comparison = compare(actual.at(i), expected, tolerance);
    result.largest_error = std::max(result.largest_error, comparison.largest_error);
    if (!comparison.difference.empty() && result.verdict == Verdict::passed) {
      result.verdict = Verdict::wrong;
      result.reason = fmt::format("{}: output {}: {}", printable(base_name(data_set)),
                                  quote(outputs[i].name), comparison.difference);
    }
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
    const std::vector<std::string> data_sets = entries(directory, is_data_set);
    if (data_sets.empty()) invalid("it has no test_data_set_N folder");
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
