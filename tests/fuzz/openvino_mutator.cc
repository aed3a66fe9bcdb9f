#include "tests/fuzz/openvino_mutator.h"

#include <algorithm>
#include <cstring>
#include <pugixml.hpp>
#include <random>
#include <sstream>
#include <vector>

#include "importers/openvino/importer.h"
#include "importers/openvino/operator.h"

namespace nnc::test {
namespace {

class XmlMutator {
 public:
  explicit XmlMutator(unsigned seed) : random_(seed) {}

  std::string mutate(const std::string& bytes) {
    const std::size_t mark = std::min(bytes.find(openvino::kWeightsMark), bytes.size());
    std::string rest = bytes.substr(mark);
    if (!document_.load_buffer(bytes.data(), mark)) return bytes;
    switch (random_() % 10) {
      case 0:
        if (pugi::xml_node node = any("//*").node()) node.parent().remove_child(node);
        break;
      case 1:
        if (pugi::xml_node node = any("//*/*").node()) node.parent().append_copy(node);
        break;
      case 2: any("//layer/@type").attribute().set_value(operator_name().c_str()); break;
      case 3: any("//@element_type | //@version").attribute().set_value(among(kWords)); break;
      case 4: change_number(any("//edge/@* | //port_map/*/@* | //@id").attribute()); break;
      case 5:
      case 6: change_constant(rest); break;
      default: change_number(any("//data/@*[name() != 'size']").attribute());
    }
    std::ostringstream text;
    document_.save(text, "", pugi::format_raw);
    return text.str() + rest;
  }

 private:
  static constexpr std::int64_t kNumbers[] = {
      0, 1, 2, 3, 4, 5, 7, -1, -2, -5, 64, 1 << 20, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
  static constexpr const char* kWords[] = {
      "f32",  "f16",   "i32", "i64",  "u8", "boolean", "opset1",     "opset4", "opset16",
      "true", "false", "?",   "1..3", "",   "...",     "same_upper", "ceil",   "nan"};

  template <class T, std::size_t kCount>
  T among(const T (&choices)[kCount]) {
    return choices[random_() % kCount];
  }

  pugi::xpath_node any(const char* path) {
    const pugi::xpath_node_set nodes = document_.select_nodes(path);
    return nodes.empty() ? pugi::xpath_node() : nodes[random_() % nodes.size()];
  }

  std::string operator_name() {
    auto row = openvino::all_operators().begin();
    std::advance(row, random_() % openvino::all_operators().size());
    return row->first;
  }

  // One entry of a list is replaced, added or dropped.
  void change_number(pugi::xml_attribute attribute) {
    std::vector<std::string> entries = openvino::split_list(attribute.value());
    if (entries.empty() || random_() % 8 == 0) entries.emplace_back();
    const std::size_t place = random_() % entries.size();
    entries[place] = random_() % 4 == 0 ? among(kWords) : std::to_string(among(kNumbers));
    std::erase(entries, "");
    attribute.set_value(join(entries, ",").c_str());
  }

  // Axes, shapes and indices are integer constants.
  void change_constant(std::string& rest) {
    const pugi::xml_node data = any("//data[@offset and starts-with(@element_type, 'i')]").node();
    const std::size_t width =
        std::strcmp(data.attribute("element_type").value(), "i64") == 0 ? 8 : 4;
    const std::size_t count = data.attribute("size").as_uint() / width;
    if (count == 0) return;
    const std::size_t place = openvino::kWeightsMark.size() + data.attribute("offset").as_uint() +
                              random_() % count * width;
    const std::int64_t number = among(kNumbers);
    if (place + width <= rest.size()) std::memcpy(&rest[place], &number, width);
  }

  std::mt19937 random_;
  pugi::xml_document document_;
};

}  // namespace

std::string mutate_openvino(const std::string& bytes, unsigned seed) {
  return XmlMutator(seed).mutate(bytes);
}

}  // namespace nnc::test
