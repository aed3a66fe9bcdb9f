// The files that users' programs write, and the comparison of tensors.

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <filesystem>
#include <limits>
#include <random>
#include <set>

#include "driver/checking/comparison.h"
#include "driver/tensors/audio.h"
#include "driver/tensors/conversion.h"
#include "driver/tensors/json.h"
#include "driver/tensors/npy.h"
#include "io/files.h"
#include "tests/driver/samples.h"
#include "tests/support/models.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

std::string npy_file(int version, const std::string& header, const std::string& data) {
  return "\x93NUMPY" + little_endian(version, 2) +
         little_endian(header.size(), version == 1 ? 2 : 4) + header + data;
}

TEST(Npy, ReadsEveryVersion) {
  for (const int version : {1, 2, 3}) {
    const Tensor tensor = parse_npy(npy_file(
        version, "{'descr': '<i2', 'fortran_order': False, 'shape': (2L,), }\n", pcm16({-7, 300})));
    EXPECT_EQ(to_string(tensor), "int16[2]");
    EXPECT_THAT(tensor.to_integers(), ElementsAre(-7, 300));
  }
}

TEST(Npy, ReadsBigEndianColumnMajorData) {
  const Tensor tensor =
      parse_npy(npy_file(1, "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3)}",
                         pcm16({0x100, 0x400, 0x200, 0x500, 0x300, 0x600})));
  EXPECT_EQ(to_string(tensor), "int16[2, 3]");
  EXPECT_THAT(tensor.to_integers(), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Npy, SaysWhatIsWrong) {
  const auto error = [](const std::string& descr, const std::string& shape) {
    const std::string header =
        fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}}}", descr, shape);
    return error_of([&] { parse_npy(npy_file(1, header, "1234")); });
  };
  EXPECT_THAT(error("<f4", "(2,)"), HasSubstr("expected 8 bytes of data for float32[2], found 4"));
  EXPECT_THAT(error("|O", "(1,)"), HasSubstr("pickled"));
  EXPECT_THAT(error("<c8", "(1,)"), HasSubstr("'c8'"));
  EXPECT_THAT(error("<f4", "(-1,)"), HasSubstr("shape"));
  EXPECT_THAT(error("<f4", "(4294967296, 4294967296)"), HasSubstr("overflow"));
  EXPECT_THAT(error_of([] { parse_npy("PK\3\4"); }), HasSubstr(".npz"));
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string file = to_npy(floats({2}, {1, 2}));
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_THROW(parse_npy(file.substr(0, size)), Error) << size;
  }
}

TEST(TensorFiles, RandomTensorsSurviveNpyAndJson) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    const DType dtype = std::array{DType::float32, DType::float64, DType::int8, DType::int64,
                                   DType::uint64}[round % 5];
    Extents extents(random() % 4);
    for (std::int64_t& extent : extents) extent = 1 + static_cast<std::int64_t>(random() % 3);
    Tensor tensor(dtype, extents);
    for (int i = 0; i < tensor.byte_size(); ++i)
      tensor.data()[i] = static_cast<std::byte>(random());

    EXPECT_TRUE(same_contents(parse_npy(to_npy(tensor)), tensor));
    const Tensor from_json = convert(parse_json_tensor(to_json(tensor)), dtype);
    EXPECT_EQ(compare(from_json, tensor, {0, 0}).difference, "") << to_json(tensor);
  }
}

TEST(Json, ReadsWhatEditorsAndPythonWrite) {
  const Tensor tensor =
      parse_json_tensor("\xEF\xBB\xBF[[1, 2.5e1, NaN],\r\n [Infinity, -Infinity, true]]\r\n");
  EXPECT_EQ(tensor.extents(), (Extents{2, 3}));
  EXPECT_THAT(tensor.to_doubles(), ElementsAre(1, 25, IsNan(), kInfinity, -kInfinity, 1));
  EXPECT_EQ(parse_json_tensor("[[], []]").extents(), (Extents{2, 0}));
  EXPECT_THAT(parse_json_tensor("9007199254740993").to_integers(), ElementsAre(9007199254740993));
}

TEST(Json, GivesThePlaceOfAFault) {
  const auto error = [](const std::string& text) {
    return error_of([&] { parse_json_tensor(text); });
  };
  EXPECT_THAT(error("[[1, 2], [3]]"), HasSubstr("expected a list of 2 at [1], found a list of 1"));
  EXPECT_THAT(error("[[1, 2], 3]"), HasSubstr("expected a list at [1], found a number"));
  EXPECT_THAT(error("[[1, [2]]]"), HasSubstr("expected a number at [0, 1], found a list"));
  EXPECT_THAT(error("[[], [1]]"), HasSubstr("expected a list of 0 at [1]"));
  EXPECT_THAT(error("[1, null]"), HasSubstr("at [1], found null"));
  EXPECT_THAT(error("[1,\n 2,]"), HasSubstr("line 2"));
  EXPECT_THAT(error(std::string(100'000, '[')), HasSubstr("deep"));
}

TEST(Conversion, RefusesValuesThatDoNotFit) {
  const auto converted = [](double value, DType dtype) {
    return convert(Tensor::scalar(DType::float64, value), dtype).to_doubles()[0];
  };
  EXPECT_EQ(converted(0.1, DType::float32), 0.1F);
  EXPECT_EQ(converted(-kInfinity, DType::float32), -kInfinity);
  EXPECT_EQ(converted(-2147483648.0, DType::int32), -2147483648.0);
  EXPECT_THROW(converted(1e39, DType::float32), Error);
  EXPECT_THROW(converted(70000, DType::float16), Error);
  EXPECT_THROW(converted(2147483648.0, DType::int32), Error);
  EXPECT_THROW(converted(1.5, DType::int64), Error);
  EXPECT_THROW(converted(kNan, DType::int64), Error);
  EXPECT_THROW(converted(-1, DType::uint8), Error);
  EXPECT_THROW(converted(2, DType::boolean), Error);
}

TEST(Conversion, KeepsLargeIntegersExactOrRefuses) {
  const auto as_int64 = [](const std::string& json) {
    return convert(parse_json_tensor(json), DType::int64).to_integers();
  };
  EXPECT_THAT(error_of([&] { as_int64("[9007199254740993, 1.0]"); }), HasSubstr("rounded"));
  EXPECT_THAT(error_of([&] { as_int64("[9223372036854775808]"); }), HasSubstr("does not fit"));
  const Extents largest{std::numeric_limits<std::int64_t>::max()};
  EXPECT_EQ(convert(Tensor::from_integers(DType::uint64, {1}, largest), DType::int64).to_integers(),
            largest);
}

class Wav : public testing::Test {
 protected:
  std::vector<double> read(const std::string& bytes, std::optional<int> channel = {}) {
    write_file(folder_ / "a.wav", bytes);
    return AudioReader(folder_ / "a.wav", channel).read_all().to_doubles();
  }
  TempDir folder_;
};

TEST_F(Wav, ReadsEverySampleWidth) {
  const auto expected = ElementsAre(0.5, -1);
  EXPECT_THAT(read(wav_file(little_endian(192, 2), {.bits = 8})), expected);
  for (const int bits : {16, 24, 32}) {
    const std::string samples =
        little_endian(1ULL << (bits - 2), bits / 8) + little_endian(1ULL << (bits - 1), bits / 8);
    EXPECT_THAT(read(wav_file(samples, {.bits = bits})), expected) << bits;
  }
  const std::string reals = little_endian(std::bit_cast<std::uint32_t>(0.5F), 4) +
                            little_endian(std::bit_cast<std::uint32_t>(-1.0F), 4);
  EXPECT_THAT(read(wav_file(reals, {.bits = 32, .is_float = true})), expected);
}

TEST_F(Wav, ReadsExtraChunksAndUnknownLengths) {
  const std::string samples = pcm16({16384, -32768, 8192, 0, 4096, -4096});
  const auto expected = ElementsAre(0.5, -1, 0.25, 0, 0.125, -0.125);
  const std::string chunk = "JUNK" + little_endian(4, 4) + "abcd";
  EXPECT_THAT(read(wav_file(samples, {.chunk_before_data = chunk})), expected);
  for (const std::uint32_t length : {0U, 0x7fffffffU, 0xffffffffU}) {
    EXPECT_THAT(read(wav_file(samples, {.stated_length = length})), expected) << length;
  }
  EXPECT_TRUE(read(wav_file("")).empty());
}

TEST_F(Wav, TagsAfterNoSamplesAreNotSamples) {
  const std::string body = wav_file("").substr(8) + "LIST" + little_endian(4, 4) + "INFO";
  EXPECT_TRUE(read("RIFF" + little_endian(body.size(), 4) + body).empty());
}

TEST_F(Wav, NeedsAChoiceAmongChannels) {
  const std::string stereo = wav_file(pcm16({0, 16384, 0, 8192}), {.channels = 2});
  EXPECT_THAT(error_of([&] { read(stereo); }), HasSubstr("--channel"));
  EXPECT_THAT(error_of([&] { read(stereo, 2); }), HasSubstr("from 0 to 1"));
  EXPECT_THAT(read(stereo, 1), ElementsAre(0.5, 0.25));
}

TEST(Files, SafeNamesAreDistinctAndStayInTheirFolder) {
  const std::string long_name(300, 'a');
  const std::vector<std::string> names = {
      "a/b", "a%2Fb", "a_b", "..", ".", "", "-rf", "a\nb", "\xff", long_name, long_name + "b"};
  std::set<std::string> files;
  for (const std::string& name : names) {
    const std::string file = safe_file_name(name);
    EXPECT_THAT(file, testing::MatchesRegex("[^-./][^/\n]{0,240}"));
    EXPECT_TRUE(files.insert(file).second) << file;
  }
  EXPECT_EQ(safe_file_name("größe 1:0"), "größe 1:0");
}

TEST(Files, UnfinishedOutputLeavesTheOldFileWhole) {
  const TempDir folder;
  write_file(folder / "a", "old");
  {
    OutputFolder output(folder.path());
    output.write("a", "new");
    output.write("b", "new");
  }
  EXPECT_THAT(list_directory(folder.path()), ElementsAre("a"));
  EXPECT_EQ(read_file(folder / "a"), "old");
}

TEST(Files, AReplacedFileKeepsItsPermissions) {
  namespace fs = std::filesystem;
  const TempDir folder;
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  write_file(folder / "a", "old");
  fs::permissions(folder / "a", owner_only);
  write_file(folder / "a", "new");
  EXPECT_EQ(fs::status(folder / "a").permissions(), owner_only);
}

TEST(Comparison, AppliesTheToleranceOnlyToFiniteReals) {
  const auto matches = [](double actual, double expected) {
    return compare(floats({}, {actual}), floats({}, {expected}), {}).difference.empty();
  };
  EXPECT_TRUE(matches(1000.9, 1000));
  EXPECT_FALSE(matches(1001.1, 1000));
  EXPECT_TRUE(matches(kNan, kNan));
  EXPECT_FALSE(matches(kNan, 0));
  EXPECT_FALSE(matches(0, kNan));
  EXPECT_TRUE(matches(kInfinity, kInfinity));
  EXPECT_FALSE(matches(1e38, kInfinity));

  const auto integer = [](std::int64_t value) {
    return Tensor::from_integers(DType::int64, {}, {&value, 1});
  };
  EXPECT_NE(compare(integer(1LL << 60), integer((1LL << 60) + 1), {}).difference, "");
  EXPECT_EQ(compare(floats({1}, {0}), floats({}, {0}), {}).difference,
            "expected float32[], found float32[1]");
  EXPECT_EQ(compare(integer(0), floats({}, {0}), {}).difference,
            "expected float32[], found int64[]");
  EXPECT_EQ(compare(Data(), Data::sequence({}), {}).difference,
            "expected a sequence of 0, found an empty optional");
}

TEST(Json, EndlessEmptyListsAreRefused) {
  EXPECT_EQ(to_json(Tensor(DType::float32, {2, 0})), "[[],\n[]]\n");
  EXPECT_THROW(to_json(Tensor(DType::float32, {1LL << 40, 0})), Error);
}

}  // namespace
}  // namespace nnc::test
