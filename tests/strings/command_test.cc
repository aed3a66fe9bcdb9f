// Strings and maps on the command line, and in the files that it reads and writes.
#include <gmock/gmock.h>

#include "driver/tensors/npy.h"
#include "io/files.h"
#include "tests/generated/workshop.h"
#include "tests/strings/shop.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class StringCommands : public testing::Test, protected Workshop {
 protected:
  static std::string nnc(const Words& arguments) {
    return must_run(Words{nnc_binary()} + arguments);
  }
  static std::string refusal(const Words& arguments) {
    return run_process(Words{nnc_binary()} + arguments).errors;
  }

  const std::string shop_ = save_model("shop", kShop);
  const std::string echo_ =
      save_model("echo", "g (string[N] x) => (string[N] y) { y = Identity(x) }");
};

TEST_F(StringCommands, TakeJsonOrPlainText) {
  EXPECT_EQ(nnc({"run", echo_, "-i", R"(x=["a\"NaN", "\u001bé"])"}),
            "y: string[2]\n  [\"a\\\"NaN\", \"\\x1bé\"]\n");
  EXPECT_THAT(nnc({"run", echo_, "-i", "x=New York"}), HasSubstr(R"(["New York"])"));
  EXPECT_THAT(refusal({"run", echo_, "-i", "x=[1]"}), HasSubstr("expected a string"));
  write_file(*this / "names.txt", "a\n");
  EXPECT_THAT(refusal({"run", echo_, "-i", "x=" + *this / "names.txt"}),
              HasSubstr("double quotes"));
}

TEST_F(StringCommands, ReadBackWhatTheySaveInEachFormat) {
  for (const std::string format : {"npy", "json", "pb"}) {
    const Words call = {"run", shop_, "-i", R"(city=["Köln", "Rome"])"};
    nnc(call + Words{"--format", format, "-o", *this / format});
    EXPECT_THAT(nnc(call + Words{"--expect", *this / format}), HasSubstr("match: all 2")) << format;
    const Words other = {nnc_binary(), "run", shop_, "-i", R"(city=["Oslo", "Rome"])"};
    EXPECT_THAT(run_process(other + Words{"--expect", *this / format}).output,
                HasSubstr("1 of 2 strings differ: at [0] expected 'tea', found"));
  }
  EXPECT_EQ(read_file(*this / "json/odds.json"),
            "[{\"tea\": 3, \"*/ ?\?/\": 1},\n{\"tea\": 0.5, \"*/ ?\?/\": 0}]\n");
}

TEST_F(StringCommands, RefuseAFormatThatWouldChangeTheText) {
  write_file(*this / "x.npy", to_npy(Tensor::from_strings({1}, {"\xff"})));
  EXPECT_THAT(refusal({"run", echo_, "-i", *this / "x.npy", "--format", "json", "-o", path()}),
              HasSubstr("not UTF-8"));
  EXPECT_THAT(refusal({"run", echo_, "-i", R"(x=["a\u0000"])", "-o", path()}), HasSubstr("NUL"));
}

TEST_F(StringCommands, StreamThem) {
  write_file(*this / "cities.json", R"([["Oslo"], ["Köln"]])");
  const Words call = {"stream", shop_, "-i", *this / "cities.json"};
  EXPECT_EQ(nnc(call), "0 \"*/ ?\?/\" 0.5 2\n1 \"tea\" 3 1\n");
}

TEST_F(StringCommands, NameWhatGeneratedCodeCannotDo) {
  const std::string model =
      save_model("words", "g (string[1] x) => (y, n) { [cut] y, n = StringSplit(x) }");
  EXPECT_THAT(refusal({"compile", model, "-o", path()}),
              HasSubstr("StringSplit 'cut' works on the text of strings, which needs a heap"));
  nnc({"compile", model, "--freeze", "x=two words", "-o", path()});
  EXPECT_THAT(read_file(*this / "words.h"), HasSubstr(R"({"words", 5})"));
}

TEST(NpyStrings, AreReadInEitherWidthAndOrder) {
  const auto file = [](const std::string& dictionary, const std::string& data) {
    return "\x93NUMPY\1\0"s + static_cast<char>(dictionary.size()) + '\0' + dictionary + data;
  };
  EXPECT_THAT(parse_npy(file("{'descr': '>U2', 'fortran_order': False, 'shape': (1,)}",
                             "\0\0\0\xe9\0\0\0\0"s))
                  .to_strings(),
              ElementsAre("é"));
  EXPECT_THAT(
      parse_npy(file("{'descr': '|S2', 'fortran_order': True, 'shape': (2, 2)}", "a\0\0cbb\0\0"s))
          .to_strings(),
      ElementsAre("a", "bb", "\0c"s, ""));
}

}  // namespace
}  // namespace nnc::test
