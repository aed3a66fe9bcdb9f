// Protobuf merges whatever it parses into one message. So a message is given to it in stretches,
// between the large fields that lead to weights, and each of those is parsed in the same way.
#include "importers/onnx/model_parser.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <sstream>
#include <utility>

#include "importers/onnx/tensor_proto.h"

namespace nnc::importer {
namespace {

using google::protobuf::MessageLite;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr std::size_t kLargeFieldBytes = 4 << 10;
constexpr int kDeepestSplit = 32;

// The key of an entry in a tensor's external data, whose value is an offset and a size.
constexpr std::string_view kLeftInFile = "left in the file";

struct LargeField {
  int number;
  std::size_t start;  // of its tag
  std::string_view contents;
};

const std::uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

// As far as the message is well formed. Protobuf meets the rest.
std::vector<LargeField> large_fields(std::string_view message, const FileContents& file) {
  std::vector<LargeField> fields;
  CodedInputStream stream(bytes_of(message), static_cast<int>(message.size()));
  while (true) {
    const std::size_t start = stream.CurrentPosition();
    const std::uint32_t tag = stream.ReadTag();
    if (WireFormatLite::GetTagWireType(tag) != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      if (tag == 0 || !WireFormatLite::SkipField(&stream, tag)) return fields;
      continue;
    }
    int size = 0;
    if (!stream.ReadVarintSizeAsInt(&size) || !stream.Skip(size)) return fields;
    if (std::cmp_less(size, kLargeFieldBytes)) continue;
    const std::size_t end = stream.CurrentPosition();
    fields.push_back(
        {WireFormatLite::GetTagFieldNumber(tag), start, message.substr(end - size, size)});
    file.release(message.substr(start, end - start));
  }
}

class ModelParser {
 public:
  explicit ModelParser(const FileContents& file) : file_(file) {}

  template <class Message>
  bool parse(std::string_view bytes, Message& message, int depth = 0) {
    std::size_t done = 0;
    for (const LargeField& field : large_fields(bytes, file_)) {
      if (!merge(bytes.substr(done, field.start - done), message, depth)) return false;
      done = field.start;
      if (depth == kDeepestSplit) break;
      const std::optional<bool> is_parsed = take(field, message, depth + 1);
      if (is_parsed == false) return false;
      if (is_parsed) done = field.contents.data() + field.contents.size() - bytes.data();
    }
    return merge(bytes.substr(done), message, depth);
  }

 private:
  bool merge(std::string_view bytes, MessageLite& message, int depth) const {
    CodedInputStream stream(bytes_of(bytes), static_cast<int>(bytes.size()));
    stream.SetRecursionLimit(kDeepestMessage - depth);
    const bool is_parsed = message.MergeFromCodedStream(&stream) && stream.ConsumedEntireMessage();
    if (bytes.size() >= kLargeFieldBytes) file_.release(bytes);
    return is_parsed;
  }

  // Each of these parses a field that may hold weights, and gives nothing for any other.

  std::optional<bool> take(const LargeField& field, onnx::ModelProto& model, int depth) {
    if (field.number != onnx::ModelProto::kGraphFieldNumber) return std::nullopt;
    return parse(field.contents, *model.mutable_graph(), depth);
  }

  std::optional<bool> take(const LargeField& field, onnx::GraphProto& graph, int depth) {
    if (field.number == onnx::GraphProto::kNodeFieldNumber) {
      return parse(field.contents, *graph.add_node(), depth);
    }
    if (field.number != onnx::GraphProto::kInitializerFieldNumber) return std::nullopt;
    return parse_tensor(field.contents, *graph.add_initializer(), depth);
  }

  // The attributes of other nodes may be read later, as a part of a function, with no file at hand.
  std::optional<bool> take(const LargeField& field, onnx::NodeProto& node, int depth) {
    const std::string& type = node.op_type();
    const bool holds_weights = type == "Constant" || type == "If" || type == "Loop";
    if (field.number != onnx::NodeProto::kAttributeFieldNumber || !holds_weights) {
      return std::nullopt;
    }
    return parse(field.contents, *node.add_attribute(), depth);
  }

  std::optional<bool> take(const LargeField& field, onnx::AttributeProto& attribute, int depth) {
    if (field.number == onnx::AttributeProto::kGFieldNumber) {
      return parse(field.contents, *attribute.mutable_g(), depth);
    }
    if (field.number != onnx::AttributeProto::kTFieldNumber || attribute.has_t()) {
      return std::nullopt;
    }
    return parse_tensor(field.contents, *attribute.mutable_t(), depth);
  }

  // Whether the field, which `rest` was parsed without, is all the elements as they lie in memory.
  static bool is_all_elements(const LargeField& field, const onnx::TensorProto& rest) {
    using onnx::TensorProto;
    const bool is_raw = field.number == TensorProto::kRawDataFieldNumber ||
                        (field.number == TensorProto::kFloatDataFieldNumber &&
                         rest.data_type() == TensorProto::FLOAT);
    return is_raw && !rest.has_raw_data() && rest.float_data().empty() &&
           rest.data_location() != TensorProto::EXTERNAL;
  }

  bool parse_tensor(std::string_view bytes, onnx::TensorProto& tensor, int depth) const {
    const std::vector<LargeField> fields = large_fields(bytes, file_);
    if (fields.size() != 1) return merge(bytes, tensor, depth);
    const LargeField& field = fields.front();
    const std::size_t end = field.contents.data() + field.contents.size() - bytes.data();
    if (!merge(bytes.substr(0, field.start), tensor, depth) ||
        !merge(bytes.substr(end), tensor, depth) || !is_all_elements(field, tensor)) {
      tensor.Clear();
      return merge(bytes, tensor, depth);
    }
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(std::string(kLeftInFile));
    entry.set_value(
        fmt::format("{} {}", field.contents.data() - file_.bytes.data(), field.contents.size()));
    return true;
  }

  const FileContents& file_;
};

}  // namespace

bool parse_without_weights(const FileContents& file, onnx::ModelProto& model) {
  return ModelParser(file).parse(file.bytes, model);
}

std::optional<FileContents> left_in_file(const onnx::TensorProto& tensor,
                                         const FileContents& file) {
  if (tensor.external_data().empty() || tensor.external_data().rbegin()->key() != kLeftInFile) {
    return std::nullopt;
  }
  std::size_t offset = 0, size = 0;
  std::istringstream(tensor.external_data().rbegin()->value()) >> offset >> size;
  if (offset > file.bytes.size() || size > file.bytes.size() - offset) return std::nullopt;
  return file.part(offset, size);
}

}  // namespace nnc::importer
