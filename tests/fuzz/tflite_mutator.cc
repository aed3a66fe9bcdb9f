#include "tests/fuzz/tflite_mutator.h"

#include <flatbuffers/minireflect.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "importers/tflite/schema_generated.h"

namespace nnc::test {
namespace {

using flatbuffers::ElementaryType;

struct Number {
  const std::uint8_t* place;
  ElementaryType type;
  bool is_length = false;
};

// Finds where a model's numbers are. It checks each step, since the verifier skips unread fields.
class NumberFinder {
 public:
  explicit NumberFinder(flatbuffers::Verifier& verifier) : verifier_(verifier) {}

  void search(const std::uint8_t* start, const flatbuffers::TypeTable& layout) {
    const auto& table = *reinterpret_cast<const flatbuffers::Table*>(start);
    if (!table.VerifyTableStart(verifier_)) return;
    std::int64_t member = 0;  // of the union that comes next
    for (std::size_t i = 0; i < layout.num_elems; ++i) {
      const flatbuffers::TypeCode code = layout.type_codes[i];
      const auto type = static_cast<ElementaryType>(code.base_type);
      const std::uint8_t* place = table.GetAddressOf(flatbuffers::FieldIndexToOffset(i));
      const flatbuffers::TypeTable* inner =
          code.sequence_ref < 0 ? nullptr : layout.type_refs[code.sequence_ref]();
      if (!place || !verifier_.VerifyFromPointer(place, 1)) continue;
      if (type == flatbuffers::ET_UTYPE) member = *place;
      if (type == flatbuffers::ET_SEQUENCE && inner->st == flatbuffers::ST_UNION)
        inner = member_of(*inner, member);
      code.is_repeating ? note_list(follow(place), type, inner) : note(place, type, inner);
    }
    verifier_.EndTable();
  }

  std::vector<Number> numbers;

 private:
  static const flatbuffers::TypeTable* member_of(const flatbuffers::TypeTable& choices,
                                                 std::int64_t member) {
    for (std::size_t i = 1; i < choices.num_elems; ++i) {
      if ((choices.values ? choices.values[i] : static_cast<std::int64_t>(i)) != member) continue;
      return choices.type_refs[choices.type_codes[i].sequence_ref]();
    }
    return nullptr;
  }

  const std::uint8_t* follow(const std::uint8_t* offset) const {
    const flatbuffers::uoffset_t distance = verifier_.VerifyOffset(offset, 0);
    return distance == 0 ? nullptr : offset + distance;
  }

  void note(const std::uint8_t* place, ElementaryType type, const flatbuffers::TypeTable* inner) {
    if (type == flatbuffers::ET_SEQUENCE) {
      if (const std::uint8_t* table = follow(place); table && inner) search(table, *inner);
    } else if (type != flatbuffers::ET_STRING &&
               verifier_.VerifyFromPointer(place, flatbuffers::InlineSize(type, nullptr))) {
      numbers.push_back({place, type});
    }
  }

  // Bytes are mostly weights, or else the low ends of a few shapes and axes.
  void note_list(const std::uint8_t* list, ElementaryType type,
                 const flatbuffers::TypeTable* inner) {
    const std::size_t size = flatbuffers::InlineSize(type, inner);
    if (!list || !verifier_.VerifyVectorOrString(list, size)) return;
    numbers.push_back({list, flatbuffers::ET_UINT, true});
    const std::size_t count = flatbuffers::ReadScalar<flatbuffers::uoffset_t>(list);
    const std::size_t step = size == 1 ? sizeof(std::int32_t) : 1, most = inner ? count : 6 * step;
    for (std::size_t i = 0; i < std::min(count, most); i += step) {
      note(list + sizeof(flatbuffers::uoffset_t) + i * size,
           size == 1 && i + step <= count ? flatbuffers::ET_INT : type, inner);
    }
  }

  flatbuffers::Verifier& verifier_;
};

}  // namespace

std::string mutate_tflite(std::string model, unsigned seed) {
  constexpr std::int64_t kIntegers[] = {0,   1,    -1,  2,     3,         -2,
                                        127, -128, 255, 65536, INT32_MAX, INT32_MIN};
  constexpr float kReals[] = {0,      1,    -1,    0.5F,      0x1p-15F, 1e-30F,
                              1e-44F, 1e9F, 3e38F, HUGE_VALF, NAN};
  auto* bytes = reinterpret_cast<std::uint8_t*>(model.data());
  flatbuffers::Verifier verifier(bytes, model.size());
  if (!tflite::schema::VerifyModelBuffer(verifier)) return model;
  NumberFinder finder(verifier);
  finder.search(flatbuffers::GetRoot<std::uint8_t>(bytes), *tflite::schema::ModelTypeTable());

  std::mt19937 random(seed);
  const auto among = [&](const auto& values) { return values[random() % std::size(values)]; };
  for (unsigned left = 1 + random() % 3; left > 0 && !finder.numbers.empty(); --left) {
    const auto [place, type, is_length] = among(finder.numbers);
    const std::size_t size = flatbuffers::InlineSize(type, nullptr);
    std::uint64_t value = 0;
    std::memcpy(&value, place, size);
    if (is_length) {
      value = random() % (value + 1);
    } else if (type == flatbuffers::ET_FLOAT) {
      const float real = among(kReals);
      std::memcpy(&value, &real, sizeof real);
    } else {
      const unsigned way = random() % 4;
      value = way == 0 ? among(kIntegers) : way == 1 ? random() % 208 : value + random() % 5 - 2;
    }
    std::memcpy(bytes + (place - bytes), &value, size);
  }
  return model;
}

}  // namespace nnc::test
