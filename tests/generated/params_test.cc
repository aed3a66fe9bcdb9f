// The parameter file and the names in generated code. Nothing here needs a compiler.
#include "soft_backend/support/params.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <set>

#include "soft_backend/names.h"
#include "soft_backend/serializer.h"

namespace nnc::soft_backend {
namespace {

using Status = params::Verdict;

Tensor floats(const std::vector<double>& values) {
  return Tensor::from_doubles(DType::float32, {std::ssize(values)}, values);
}

ParamsFile small_file(double first_weight = 1, std::string_view program = "steps") {
  Serializer serializer;
  serializer.add(floats({first_weight, -2}));
  serializer.add(Tensor::from_integers(DType::uint8, {3}, Extents{1, 2, 3}));
  return std::move(serializer).finish(program);
}

// What the code that was generated with `expected` says to `bytes`.
Status verdict(const ParamsFile& expected, const std::string& bytes, int misalignment = 0) {
  Tensor memory(DType::uint8, {std::ssize(bytes) + kAlignment});
  unsigned char* const start = memory.as<unsigned char>().data() + misalignment;
  std::ranges::copy(bytes, start);
  return params::check(start, bytes.size(), expected.bytes().size(), expected.fingerprint,
                       expected.checksum);
}

std::string hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

std::string padded(std::string hex_digits) {
  hex_digits.resize(2 * kAlignment, '0');
  return hex_digits;
}

// Users keep these files. If this test fails, the format has changed and needs a new version.
TEST(ParamsFile, VersionOneHasTheseBytes) {
  const std::string header =
      "894e4e435041524d"   // magic
      "0100000000000000"   // version
      "0001000000000000"   // file size
      "c9174b19b3c083ac"   // checksum, as the xxHash library computes it
      "91d97e0b379d9453"   // fingerprint
      "0200000000000000"   // tensor count
      "c000000000000000"   // directory offset
      "0000000000000000";  // reserved
  const std::string directory =
      "40000000000000000800000000000000"
      "80000000000000000300000000000000";
  EXPECT_EQ(hex(small_file().bytes()),
            header + padded("0000803f000000c0") + padded("010203") + padded(directory));
}

TEST(ParamsFile, StoresEqualBytesOnceAndAligned) {
  Serializer serializer;
  EXPECT_EQ(serializer.add(floats({1, 2})), 64);
  EXPECT_EQ(serializer.add(floats({1, 2, 0})), 128);
  EXPECT_EQ(serializer.add(floats({1, 2}).reshaped({2, 1})), 64);
}

TEST(ParamsFile, BindsInARegionThatIsLonger) {
  const ParamsFile file = small_file();
  EXPECT_EQ(verdict(file, file.bytes()), Status::ok);
  EXPECT_EQ(verdict(file, file.bytes() + "\xff\xff\xff"), Status::ok);
}

TEST(ParamsFile, EveryShorterFileIsTruncated) {
  const ParamsFile file = small_file();
  for (std::size_t size = 0; size < file.bytes().size(); ++size) {
    EXPECT_EQ(verdict(file, file.bytes().substr(0, size)), Status::truncated) << size;
  }
}

TEST(ParamsFile, EveryFlippedBitIsNamed) {
  const ParamsFile file = small_file();
  for (std::size_t bit = 0; bit < 8 * file.bytes().size(); ++bit) {
    std::string bytes = file.bytes();
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ 1 << bit % 8);
    const Status expected = bit < 64    ? Status::bad_magic
                            : bit < 128 ? Status::bad_version
                                        : Status::damaged;
    EXPECT_EQ(verdict(file, bytes), expected) << bit;
  }
}

TEST(ParamsFile, AnEditIsDamageEvenWithAChecksumToMatch) {
  const ParamsFile file = small_file();
  std::string bytes = file.bytes();
  bytes[sizeof(params::Header)] ^= 1;
  const std::uint64_t checksum =
      params::checksum(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  std::memcpy(&bytes[offsetof(params::Header, checksum)], &checksum, sizeof checksum);
  EXPECT_EQ(verdict(file, bytes), Status::damaged);
}

TEST(ParamsFile, OtherWeightsOrStepsAreAnotherModel) {
  const ParamsFile file = small_file();
  EXPECT_EQ(verdict(file, small_file(/*first_weight=*/3).bytes()), Status::wrong_model);
  EXPECT_EQ(verdict(file, small_file(1, "other steps").bytes()), Status::wrong_model);
  EXPECT_EQ(verdict(file, Serializer().finish("steps").bytes()), Status::wrong_model);
}

TEST(ParamsFile, MisalignedMemoryIsRefused) {
  const ParamsFile file = small_file();
  EXPECT_EQ(verdict(file, file.bytes(), /*misalignment=*/16), Status::misaligned);
}

TEST(Names, AUsableNameKeepsItsSpellingWhateverCollidesWithIt) {
  const std::vector<std::string> expected = {"a_b_2", "a_b", "class_", "t_0", "t", "Y_h", "EOF_"};
  EXPECT_EQ(member_names({"a.b", "a_b", "class", "0", "", "Y_h", "EOF"}), expected);
}

TEST(Names, AModelDoesNotTakeTheNameOfAGlobal) {
  EXPECT_EQ(global_name("silero-vad.v5"), "silero_vad_v5");
  EXPECT_EQ(global_name("tanh"), "tanh_model");
  EXPECT_EQ(global_name("3d"), "model_3d");
}

TEST(Names, AnyTextGivesDistinctIdentifiersAndOneLineComments) {
  const std::vector<std::string> pieces = {"a", "A", "_",  "2", ".",  "if", "ABC",
                                           "?", " ", "\n", "*", "\\", "/",  "\xc3"};
  std::mt19937 random(1);
  std::vector<std::string> names(2000);
  for (std::string& name : names) {
    for (auto count = random() % 5; count > 0; --count) name += pieces[random() % pieces.size()];
  }
  const std::vector<std::string> members = member_names(names);
  EXPECT_EQ(std::set(members.begin(), members.end()).size(), names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto in_identifier = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
    EXPECT_TRUE(std::isalpha(members[i][0]) && std::ranges::all_of(members[i], in_identifier));
    EXPECT_EQ(members[i].find("__"), std::string::npos);

    const std::string line = comment_text(names[i]) + "\n";
    EXPECT_EQ(line.find('\n'), line.size() - 1);
    for (const char* danger : {"*/", "/*", "??", "\\\n", "\\ \n"}) {
      EXPECT_EQ(line.find(danger), std::string::npos) << line;
    }
  }
}

}  // namespace
}  // namespace nnc::soft_backend
