#include "settings/state_patterns.h"

#include <algorithm>
#include <optional>
#include <set>

#include "core/input_binding.h"
#include "core/output_binding.h"

namespace nnc {
namespace {

using Pieces = std::vector<std::string_view>;

Pieces between_stars(std::string_view pattern) {
  Pieces pieces;
  for (std::size_t star; (star = pattern.find('*')) != std::string_view::npos;) {
    pieces.push_back(pattern.substr(0, star));
    pattern.remove_prefix(star + 1);
  }
  pieces.push_back(pattern);
  return pieces;
}

// `name` with the pieces `from` replaced by those of `to`, if it has them all.
std::optional<std::string> counterpart(std::string_view name, const Pieces& from,
                                       const Pieces& to) {
  if (!name.starts_with(from.front())) return std::nullopt;
  name.remove_prefix(from.front().size());
  if (!name.ends_with(from.back())) return std::nullopt;
  name.remove_suffix(from.back().size());
  std::string result(to.front());
  for (std::size_t i = 1; i + 1 < from.size(); ++i) {
    const std::size_t found = name.find(from[i]);
    if (found == std::string_view::npos) return std::nullopt;
    result.append(name.substr(0, found)).append(to[i]);
    name.remove_prefix(found + from[i].size());
  }
  return result.append(name).append(to.back());
}

}  // namespace

bool is_state_pattern(const Model& model, const std::string& text) {
  const auto is_named = [&](const Declaration& input) {
    return text.starts_with(input.name + "=") ||
           (!input.alias.empty() && text.starts_with(input.alias + "="));
  };
  return text.find('*') < text.find('=') && std::ranges::none_of(model.inputs, is_named);
}

std::vector<std::pair<std::string, std::string>> pair_by_pattern(const Model& model,
                                                                 const std::string& text) {
  const std::string input_pattern = text.substr(0, text.find('='));
  const std::string output_pattern = text.substr(input_pattern.size() + 1);
  const Pieces from = between_stars(input_pattern), to = between_stars(output_pattern);
  if (from.size() != to.size()) {
    invalid("--state: {} and {} need the same number of stars", quote(input_pattern),
            quote(output_pattern));
  }
  const std::vector<std::string> all = all_tensors(model);
  const std::set<std::string> tensors(all.begin(), all.end());
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const Declaration& input : model.inputs) {
    if (auto output = counterpart(input.name, from, to)) pairs.emplace_back(input.name, *output);
  }
  if (pairs.empty()) {
    invalid("--state: no input matches {}; {}", quote(input_pattern), list_inputs(model));
  }
  const auto [input, output] = pairs.front();
  std::erase_if(pairs, [&](const auto& pair) { return !tensors.contains(pair.second); });
  if (pairs.empty()) {
    invalid("--state: no output matches {}: input {} would need {}", quote(output_pattern),
            quote(input), quote(output));
  }
  return pairs;
}

}  // namespace nnc
