// nnc run: runs a model once, and summarizes, saves or compares its tensors.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "core/output_binding.h"
#include "driver/commands/commands.h"
#include "driver/feeds.h"
#include "driver/system/console.h"
#include "driver/tensors/conversion.h"
#include "driver/tensors/saved_tensors.h"
#include "interpreter/runner.h"

namespace nnc {
namespace {

std::vector<NamedResult> run_model(const std::shared_ptr<const Session>& session,
                                   const Flags& flags) {
  const Model& model = session->model();
  const Feeds feeds = gather_feeds(*session, flags);
  Runner runner(session);
  const std::vector<Data> data = about(printable(flags.model), [&] { return runner.run(feeds); });

  // Ports past these are state that the options added.
  const std::size_t count = output_names(model, session->options()).size();
  std::map<std::string_view, const Declaration*> declared;
  for (const Declaration& output : model.outputs) declared.emplace(output.name, &output);
  std::vector<NamedResult> results;
  for (std::size_t i = 0; i < count; ++i) {
    NamedResult result{{runner.program().signature.outputs.at(i).name, data[i].structure}, data[i]};
    const auto found = declared.find(result.declaration.name);
    if (found != declared.end()) result.declaration = *found->second;
    if (data[i].structure == Structure::none) result.declaration.optional = true;
    for (Tensor& tensor : result.data.tensors) tensor = tensor.clone();
    results.push_back(std::move(result));
  }
  return results;
}

// ---- Summaries ----

std::string statistics(const std::vector<double>& values) {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  double sum = 0;
  std::size_t numbers = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    least = std::min(least, value);
    most = std::max(most, value);
    sum += value;
    ++numbers;
  }
  if (numbers == 0) return "all NaN";
  const std::string text = fmt::format("min {:.6g}, max {:.6g}, mean {:.6g}", least, most,
                                       sum / static_cast<double>(numbers));
  return numbers == values.size() ? text : fmt::format("{}, {} NaN", text, values.size() - numbers);
}

constexpr std::int64_t kShownElements = 10;

std::string first_elements(const Tensor& tensor) {
  Tensor first = tensor;
  first.resize_within({std::min(tensor.size(), kShownElements)});
  return fmt::format("[{}{}]", join(element_texts(first)),
                     first.size() < tensor.size() ? ", ..." : "");
}

void print_summary(const std::string& name, const Tensor& tensor,
                   const std::optional<Tensor>& keys = {}) {
  std::string heading = to_string(tensor);
  if (keys) heading += ", as maps with the keys " + first_elements(*keys);
  if (tensor.size() > kShownElements && tensor.dtype() != DType::string) {
    heading += "  " + statistics(tensor.to_doubles());
  }
  fmt::print("{}: {}\n  {}\n", name, heading, first_elements(tensor));
}

void print_summary(const NamedResult& result) {
  const std::string name = printable(result.declaration.name);
  const std::vector<Tensor>& tensors = result.data.tensors;
  switch (result.data.structure) {
    case Structure::tensor: print_summary(name, tensors[0], result.declaration.keys); break;
    case Structure::none: fmt::print("{}: an empty optional\n", name); break;
    case Structure::sequence:
      fmt::print("{}: a sequence of {}\n", name, tensors.size());
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        print_summary(fmt::format("{}[{}]", name, i), tensors[i]);
      }
  }
}

// ---- Comparing with a reference ----

// The tensors of a model that a folder holds.
class Reference {
 public:
  Reference(const Model& model, const Limits& limits, const Flags& flags)
      : settings_{limits, flags.reading},
        tolerance_(flags.tolerance),
        folder_(flags.expect, all_tensors(model)) {
    const bool is_numbered = folder_.find_numbered("output", 0).has_value();
    for (std::size_t i = 0; is_numbered && i < model.outputs.size(); ++i) {
      const auto entry = folder_.find_numbered("output", i);
      if (entry) entries_.emplace(model.outputs[i].name, *entry);
    }
    for (const std::string& name : all_tensors(model)) {
      const auto entry = is_numbered ? std::nullopt : folder_.find(name);
      if (entry) entries_.emplace(name, *entry);
      if (entries_.contains(name)) names_.push_back(name);
    }
    if (names_.empty()) {
      invalid("{} holds none of the model's tensors: expected NAME.npy, NAME.pb or output_0.pb",
              quote(flags.expect));
    }
  }

  const std::vector<std::string>& names() const { return names_; }  // in the graph's order

  Comparison compare_with(const NamedResult& result) const {
    Declaration declaration = result.declaration;
    if (result.data.structure == Structure::tensor) {
      declaration.dtype = result.data.tensor().dtype();
      declaration.shape = to_shape(result.data.tensor().extents());
    }
    const IndexEntry& entry = entries_.at(declaration.name);
    Data expected = folder_.read(entry, declaration, settings_);
    for (std::size_t i = 0; i < std::min(expected.tensors.size(), result.data.tensors.size());
         ++i) {
      expected.tensors[i] = in_type_of(result.data.tensors[i], expected.tensors[i], entry);
    }
    return compare(result.data, expected, tolerance_);
  }

 private:
  // JSON has no types, nor a shape after an empty axis, and NumPy lacks the narrow types.
  static Tensor in_type_of(const Tensor& actual, const Tensor& expected, const IndexEntry& entry) {
    const bool is_text = !is_typed(format_of(entry.files[0]).value_or(FileFormat::npy));
    if (is_text && actual.size() == 0 && expected.size() == 0) return actual;
    if (!is_text && is_float(actual.dtype()) != is_float(expected.dtype())) return expected;
    return about(quote(entry.files[0]), [&] { return convert(expected, actual.dtype()); });
  }

  ReadSettings settings_;
  Tolerance tolerance_;
  TensorFolder folder_;
  std::map<std::string, IndexEntry> entries_;
  std::vector<std::string> names_;
};

std::string producer_of(const Model& model, const std::string& tensor) {
  const Node* producer = find_tensors(model, {tensor})[0]->producer;
  return producer ? to_string(producer->origins) : "the model";
}

int report_first_difference(const Model& model, const Reference& reference,
                            const std::vector<NamedResult>& results) {
  std::map<std::string, const NamedResult*> by_name;
  for (const NamedResult& result : results) by_name[result.declaration.name] = &result;

  std::size_t matched = 0;
  double largest_error = 0;
  for (const std::string& name : reference.names()) {
    if (!by_name.contains(name)) continue;
    const Comparison comparison = reference.compare_with(*by_name.at(name));
    if (!comparison.difference.empty()) {
      fmt::print("First difference: {}, output {}: {}\n", producer_of(model, name), quote(name),
                 comparison.difference);
      fmt::print("Tensors that match before it: {}, largest error {:.3g}\n", matched,
                 largest_error);
      return kExitFailure;
    }
    ++matched;
    largest_error = std::max(largest_error, comparison.largest_error);
  }
  if (matched == 0) invalid("--expect has none of the tensors that --output names");
  fmt::print("Tensors that match: all {}, largest error {:.3g}\n", matched, largest_error);
  return kExitSuccess;
}

}  // namespace

int run_command(const Flags& flags) {
  auto session = load_session(flags.model, flags);
  const Model& model = session->model();
  Options options = session->options();
  std::optional<Reference> reference;
  if (!flags.expect.empty()) {
    reference.emplace(model, options.limits, flags);
    if (options.outputs.empty()) options.outputs = reference->names();
    session = session->with_options(options);
  }

  const std::vector<NamedResult> results = run_model(session, flags);
  const int status = reference ? report_first_difference(model, *reference, results) : kExitSuccess;
  if (!flags.destination.empty()) {
    save_tensors(flags.destination, results, flags.format, !options.outputs.empty());
  } else if (!reference) {
    for (const NamedResult& result : results) print_summary(result);
  }
  return status;
}

}  // namespace nnc
