#include "driver/feeds.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "core/input_binding.h"
#include "driver/system/console.h"
#include "driver/tensors/saved_tensors.h"
#include "importers/load.h"

namespace nnc {
namespace {

using Files = std::map<std::string, std::string>;  // by input

void find_in_directory(const Session& session, const std::string& directory, Files& files) {
  std::vector<std::string> names;
  for (const Declaration& input : session.model().inputs) names.push_back(input.name);
  const TensorFolder folder(directory, names);
  // Models have inputs with names such as `input_1`, so in a numbered folder only numbers count.
  const bool is_numbered = folder.find_numbered("input", 0).has_value();
  for (std::size_t i = 0; i < session.model().inputs.size(); ++i) {
    const std::string& name = session.model().inputs[i].name;
    if (files.contains(name) || session.options().frozen.contains(name)) continue;
    std::optional<IndexEntry> entry = is_numbered ? std::nullopt : folder.find(name);
    if (!entry) entry = folder.find_numbered("input", i);
    if (entry && entry->structure == Structure::tensor)
      files[name] = folder.path_of(entry->files[0]);
  }
}

// Whether -i names a file that holds several of the model's inputs.
bool is_bundle(const Model& model, const std::string& text) {
  const std::optional<FileFormat> format = format_of(text);
  if (model.inputs.size() < 2 || !exists(text)) return false;
  // Inputs with a default come last.
  return format == FileFormat::npz ||
         (format == FileFormat::table && !model.inputs[1].default_value);
}

// An input that has a file of its own keeps it.
void find_in_bundle(const Session& session, const std::string& path, const FileHints& hints,
                    Files& files) {
  const std::vector<std::string> parts = parts_of(path, hints);
  const std::vector<Declaration>& inputs = session.model().inputs;
  std::set<std::string> unused(parts.begin(), parts.end());
  const std::size_t count = unused.size();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    // NumPy numbers the arrays that were saved without a name.
    for (const std::string& part : {inputs[i].name, fmt::format("arr_{}", i)}) {
      if (unused.erase(part) == 0 || session.options().frozen.contains(inputs[i].name)) continue;
      files.emplace(inputs[i].name, path + ":" + part);
    }
  }
  const std::string left = abridged(quote_each({unused.begin(), unused.end()}));
  if (unused.size() == count) {
    invalid("-i: {} names none of the inputs, but {}; choose with -i NAME=FILE:PART; {}",
            quote(path), left, list_inputs(session.model()));
  }
  if (!unused.empty()) note(fmt::format("{}: no input takes {}", quote(path), left));
}

// Makes up inputs that agree with the given ones about every symbol.
class RandomInputs {
 public:
  RandomInputs(const Session& session, const Feeds& feeds)
      : limits_(session.options().limits), engine_(session.options().seed) {
    for (const Declaration& input : session.model().inputs) {
      const auto feed = feeds.find(input.name);
      if (feed == feeds.end() || feed->second.structure != Structure::tensor) continue;
      learn(as_fed(input, session.options()).shape.value_or(Shape{}),
            feed->second.tensor().extents());
    }
  }

  // Reals lie in [-1, 1). Integers are 0 or 1, which is valid for most indices and lengths. Strings
  // are empty.
  Tensor make(const Declaration& input) {
    if (!input.shape || input.structure != Structure::tensor) {
      invalid("cannot make up a value of {}; give it with -i, or its shape with --shape",
              printable(to_string(input)));
    }
    const DType dtype = input.dtype.value();
    Extents extents;
    for (const Dim& dim : *input.shape) extents.push_back(extent_of(dim));
    if (product(extents) > limits_.max_memory / element_size(dtype)) {
      over_limit("the shape {} is larger than --max-memory allows", to_string(extents));
    }
    learn(*input.shape, extents);
    Tensor tensor(dtype, extents);
    constexpr std::int64_t kPiece = 1 << 16;  // since doubles take more memory than the result
    for (std::int64_t done = 0; dtype != DType::string && done < tensor.size(); done += kPiece) {
      const Tensor piece = draw(dtype, std::min(kPiece, tensor.size() - done));
      std::copy_n(piece.data(), piece.byte_size(), tensor.data() + done * element_size(dtype));
    }
    return tensor;
  }

 private:
  Tensor draw(DType dtype, std::int64_t count) {
    std::vector<double> values(count);
    for (double& value : values) {
      const double unit = std::ldexp(static_cast<double>(engine_() >> 40), -24);
      value = is_float(dtype) ? 2 * unit - 1 : std::round(unit);
    }
    return Tensor::from_doubles(dtype, {count}, values);
  }

  void learn(const Shape& shape, const Extents& extents) {
    for (std::size_t axis = 0; axis < std::min(shape.size(), extents.size()); ++axis) {
      if (const Symbol* symbol = shape[axis].symbol()) sizes_[symbol->name] = extents[axis];
    }
  }

  // A bounded symbol takes its largest value, and any other makes its dimension 1.
  std::int64_t extent_of(const Dim& dim) const {
    const Dim bound = dim.substitute([&](const Symbol& symbol) {
      if (sizes_.contains(symbol.name)) return Dim(sizes_.at(symbol.name));
      return symbol.range.max < Range::kUnbounded ? Dim(symbol.range.max) : Dim(symbol);
    });
    return bound.is_constant() ? bound.value() : 1;
  }

  Limits limits_;
  std::mt19937_64 engine_;
  std::map<std::string, std::int64_t> sizes_;
};

}  // namespace

std::shared_ptr<const Model> read_model(const std::string& path, const Flags& flags) {
  auto model =
      std::make_shared<const Model>(load_model(path, parse_options(flags.settings).limits));
  for (const std::string& text : model->notes) note(printable(path) + ": " + text);
  return model;
}

std::shared_ptr<const Session> open_session(std::shared_ptr<const Model> model, const Flags& flags,
                                            std::shared_ptr<const Backend> backend) {
  const Limits limits = parse_options(flags.settings).limits;
  const auto read = [&](const std::string& file_or_literal, const Declaration& input) {
    return read_input(file_or_literal, input, {limits, flags.reading}).tensor();
  };
  return open_session(std::move(model), flags.settings, read, std::move(backend));
}

std::shared_ptr<const Session> load_session(const std::string& model_path, const Flags& flags,
                                            std::shared_ptr<const Backend> backend) {
  return open_session(read_model(model_path, flags), flags, std::move(backend));
}

std::vector<GivenInput> given_inputs(const Session& session, const Flags& flags) {
  Files files;
  std::vector<std::string> bundles;
  for (const std::string& text : flags.inputs) {
    if (is_bundle(session.model(), text)) {
      bundles.push_back(text);
      continue;
    }
    const auto [input, value] = split_assignment(session.model(), "-i", text);
    if (session.options().frozen.contains(input.name) || !files.emplace(input.name, value).second) {
      throw UsageError(fmt::format("input {} is given twice", quote(input.name)));
    }
  }
  for (const std::string& path : bundles) find_in_bundle(session, path, flags.reading, files);
  if (!flags.input_dir.empty()) find_in_directory(session, flags.input_dir, files);

  std::vector<GivenInput> given;
  for (const Declaration& input : session.model().inputs) {
    if (files.contains(input.name))
      given.push_back({as_fed(input, session.options()), files.at(input.name)});
  }
  return given;
}

void complete_feeds(const Session& session, bool random, Feeds& feeds) {
  RandomInputs random_inputs(session, feeds);
  std::vector<std::string> missing;
  for (const Declaration& input : session.model().inputs) {
    const std::string& name = input.name;
    if (feeds.contains(name) || input.default_value || is_state(input, session.options()) ||
        session.options().frozen.contains(name)) {
      continue;
    }
    if (input.optional) {
      feeds[name] = Data();
    } else if (random) {
      feeds[name] = about("input " + quote(name),
                          [&] { return random_inputs.make(as_fed(input, session.options())); });
      missing.push_back(fmt::format("{} {}", quote(name), to_string(feeds[name].tensor())));
    } else {
      missing.push_back(quote(name));
    }
  }
  if (missing.empty()) return;
  if (!random) {
    invalid("no value for {}; use -i NAME=FILE or --random; {}", join(missing),
            list_inputs(session.model()));
  }
  note(fmt::format("random values for {}", join(missing)));
}

Feeds gather_feeds(const Session& session, const Flags& flags) {
  Feeds feeds;
  for (const auto& [input, file_or_literal] : given_inputs(session, flags)) {
    feeds[input.name] =
        read_input(file_or_literal, input, {session.options().limits, flags.reading});
  }
  complete_feeds(session, flags.random, feeds);
  return feeds;
}

std::optional<Feeds> gather_feeds_if_given(const Session& session, const Flags& flags) {
  if (flags.inputs.empty() && flags.input_dir.empty() && !flags.random) return std::nullopt;
  return gather_feeds(session, flags);
}

}  // namespace nnc
