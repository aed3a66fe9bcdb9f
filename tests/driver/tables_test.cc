// Tables, as people, spreadsheets, pandas and NumPy save them.

#include <gmock/gmock.h>

#include <random>

#include "driver/tensors/tensor_file.h"
#include "io/files.h"
#include "tests/support/models.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

const Dim kRows(Symbol{"rows"});
const Dim kBatch(Symbol{"batch"});

class Tables : public testing::Test {
 protected:
  // `file` may name columns too.
  Tensor read(const std::string& text, const Shape& shape = {kRows, 2},
              const std::string& file = "t.csv") {
    write_file(folder_ / file.substr(0, file.find(':')), text);
    const Declaration input{.name = "x", .dtype = dtype_, .shape = shape};
    return read_input(folder_ / file, input, {.hints = hints_}).tensor();
  }

  std::vector<double> values(const std::string& text, const Shape& shape = {kRows, 2},
                             const std::string& file = "t.csv") {
    return read(text, shape, file).to_doubles();
  }

  std::string error(const std::string& text, const Shape& shape = {kRows, 2},
                    const std::string& file = "t.csv") {
    return error_of([&] { read(text, shape, file); });
  }

  DType dtype_ = DType::float64;
  FileHints hints_;
  TempDir folder_;
};

TEST_F(Tables, EveryWayOfSavingGivesTheSameNumbers) {
  for (const std::string text : {
           "0.5,-2\n1234.25,4\n",
           "a,b\n0.5,-2\n1234.25,4",
           "\ufeff0.5,-2\r\n1234.25,4\r\n\r\n",
           "a,b\r0.5,-2\r1234.25,4\r",
           "\"a, left\",\"b\nright\"\n\"0.5\",\"-2\"\n\"1,234.25\",\"4\"\n",
           "a;b\n0,5;-2\n1.234,25;4\n;\n;\n",
           "sep=;\na;b\n0,5;\u22122\n1\u00a0234,25;+4\n",
           "a\tb\t\n0.5\t-2\t\n1234.25\t4\t\n",
           "Bench 3\nRate,100\n\na,b\nm/s^2,V\n0.5, -2\n\n1234.25, 4\n",
           ",a,b\n0,0.5,-2\n1,1234.25,4\n",
           ",0,1\n0,0.5,-2\n1,1234.25,4\n",
           "time,a,b\n2026-01-01 10:00:00,0.5,-2\n2026-01-01 10:00:01,1234.25,4\n",
           "# a b\n5.0e-01 -2.0e+00\n1.23425e+03   4.0e+00\n",
       }) {
    EXPECT_THAT(values(text), ElementsAre(0.5, -2, 1234.25, 4)) << text;
  }
}

TEST_F(Tables, ReadsUtf16) {
  std::string text = "\xff\xfe";
  for (const char c : std::string("a\tb\r\n1\t2.5\r\n")) text += {c, '\0'};
  EXPECT_THAT(values(text, {kRows, 2}, "t.TSV"), ElementsAre(1, 2.5));
}

TEST_F(Tables, KeepsSpecialValuesAndLargeIntegers) {
  EXPECT_THAT(values("NaN,-inf\nTRUE,false\n"), ElementsAre(IsNan(), -HUGE_VAL, 1, 0));
  dtype_ = DType::int64;
  EXPECT_THAT(read("9007199254740993,1\n").to_integers(), ElementsAre(9007199254740993, 1));
}

TEST_F(Tables, NamesTheCellThatIsNoNumber) {
  EXPECT_THAT(error("a,b\n1,2\n3,n/a\n5,6\n"),
              HasSubstr("line 3, column 'b': expected a number, found 'n/a'"));
  EXPECT_THAT(error("a,b\n1,\n3,4\n5,6\n"), AllOf(HasSubstr("line 2"), HasSubstr("empty cell")));
  EXPECT_THAT(error("1,2.O\n3,4\n5,6\n"), HasSubstr("line 1, column 2"));
  EXPECT_THAT(error("1,2\n#N/A,4\n5,6\n7,8\n"), HasSubstr("line 2, column 1"));
  EXPECT_THAT(error("1,2\n3,4,5\n6,7\n8,9\n"), HasSubstr("line 2 has 3 cells"));
  EXPECT_THAT(error("1;0,5\n2;0.5\n"), HasSubstr("with the decimal mark ','"));
  EXPECT_THAT(error("1,2\n\"3,4\n"), HasSubstr("line 2 opens a quotation"));
  EXPECT_THAT(error("a,b\n"), HasSubstr("no rows"));
  EXPECT_THAT(error(""), HasSubstr("empty"));
}

TEST_F(Tables, AMissingValueTakesNoRowOrColumnWithIt) {
  EXPECT_THAT(error("a,b,c\n1,2,3\n4,5,\n6,7,\n"), HasSubstr("line 3, column 'c'"));
  EXPECT_THAT(error("a,b\nNA,NA\n1,2\n3,4\n"), HasSubstr("line 2, column 'a'"));
  EXPECT_THAT(error("a\n1\n\"\"\n3\n", {kRows}), HasSubstr("line 3, column 'a'"));
  std::string late = "a,b,c\n";
  for (int row = 0; row < 300; ++row) late += "1,2,\n";
  EXPECT_THAT(error(late + "1,2,3\n"), HasSubstr("line 2, column 'c'"));
}

TEST_F(Tables, AsksWhereTwoReadingsFit) {
  const std::string thousands = "1,234;5,678\n";
  const std::string one_column = "0,5\n1,25\n";
  const std::string numbered = "0,1,2\n0.5,1.5,2.5\n";
  const std::string with_units = "a\nn/a\n0.5\n0.75\n";
  EXPECT_THAT(error(thousands), AllOf(HasSubstr("'1,234' on line 1"), HasSubstr("--decimal")));
  EXPECT_THAT(error(one_column, {kBatch, kRows}), HasSubstr("--decimal"));
  EXPECT_THAT(error(numbered, {kRows, 3}), HasSubstr("--header 1"));
  EXPECT_THAT(error(with_units, {kRows}), AllOf(HasSubstr("line 2"), HasSubstr("--header")));

  hints_ = {.decimal = ","};
  EXPECT_THAT(values(thousands), ElementsAre(1.234, 5.678));
  EXPECT_THAT(values(one_column, {kBatch, kRows}), ElementsAre(0.5, 1.25));
  hints_ = {.header_lines = 1};
  EXPECT_THAT(values(numbered, {kRows, 3}), ElementsAre(0.5, 1.5, 2.5));
  hints_ = {.header_lines = 0};
  EXPECT_EQ(read(numbered, {kRows, 3}).extents(), (Extents{2, 3}));
}

TEST_F(Tables, ChoosesColumns) {
  const std::string text = "t,x,Y\n0,1,2\n1,3,4\n";
  EXPECT_THAT(values(text, {kRows, 2}, "t.csv:y,x"), ElementsAre(2, 1, 4, 3));
  EXPECT_THAT(values(text, {kRows, 2}, "t.csv:2-3"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(values(text, {1, kRows}), ElementsAre(1, 3));  // by the input's name
  EXPECT_THAT(values(text, {kRows, 3}), ElementsAre(0, 1, 2, 1, 3, 4));
  EXPECT_THAT(error(text, {kRows, 2}, "t.csv:z"), HasSubstr("its columns are 't', 'x', 'Y'"));
  EXPECT_THAT(error("t,a,b\n0,1,2\n"), HasSubstr("3 columns fit no axis"));
}

TEST_F(Tables, GivesTextToAStringInput) {
  dtype_ = DType::string;
  const auto strings = [&](const std::string& text) { return read(text, {kRows, 1}).to_strings(); };
  EXPECT_THAT(strings("age,city\n3,\"Paris, Texas\"\n4,New York\n"),
              ElementsAre("Paris, Texas", "New York"));
  EXPECT_THAT(strings("x\nNew York\nLa Paz\n"), ElementsAre("New York", "La Paz"));
  EXPECT_THAT(error("red\ngreen\n", {kRows, 1}), HasSubstr("--header 0"));
  hints_.header_lines = 0;
  EXPECT_THAT(strings("red\ngreen\n"), ElementsAre("red", "green"));
}

TEST_F(Tables, RowsAndColumnsFindTheirAxes) {
  const std::string text = "1,2\n3,4\n5,6\n";
  EXPECT_EQ(read(text, {1, kRows, 2}).extents(), (Extents{1, 3, 2}));
  EXPECT_EQ(read(text, {kBatch, 3, 2}).extents(), (Extents{1, 3, 2}));
  EXPECT_EQ(read(text, {kRows, 1, 2, 1}).extents(), (Extents{3, 1, 2, 1}));
  EXPECT_EQ(read(text, {2}).extents(), (Extents{3, 2}));  // three frames
  EXPECT_EQ(read("1,2\n", {2}).extents(), (Extents{2}));
  EXPECT_EQ(read("1\n2\n3\n", {kBatch, 1}).extents(), (Extents{3, 1}));
  EXPECT_EQ(read("1\n2\n3\n", {kBatch, kRows}).extents(), (Extents{1, 3}));
  EXPECT_THAT(values(text, {1, 2, kRows}), ElementsAre(1, 3, 5, 2, 4, 6));
  EXPECT_EQ(read(text, {kBatch, kRows, 2}).extents(), (Extents{1, 3, 2}));
  EXPECT_EQ(read(text, {kRows, kBatch, 2}).extents(), (Extents{3, 1, 2}));
  EXPECT_EQ(read(text, {kBatch, 2}).extents(), (Extents{3, 2}));
  EXPECT_THAT(error(text, {kRows, Dim(Symbol{"n"}), 2}), HasSubstr("--dim"));
  EXPECT_THAT(error("a,b\n" + text, {1, kRows}), HasSubstr("fit no axis"));
}

TEST_F(Tables, RandomNumbersSurviveEveryLayout) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    const std::int64_t rows = 1 + random() % 300;
    const std::int64_t columns = 2 + random() % 4;
    const char separator = ",;\t"[round % 3];
    const char decimal = separator != ',' && random() % 2 == 0 ? ',' : '.';
    std::string text =
        random() % 2 == 0 ? "" : "name" + std::string(columns - 1, separator) + "last\n";
    std::vector<double> expected;
    for (std::int64_t i = 0; i < rows * columns; ++i) {
      expected.push_back(std::normal_distribution(0.0, 1e3)(random));
      std::string cell = fmt::format("{}", expected.back());
      std::ranges::replace(cell, '.', decimal);
      text += cell + ((i + 1) % columns == 0 ? '\n' : separator);
    }
    EXPECT_EQ(values(text, {kRows, columns}), expected) << text.substr(0, 200);
  }
}

}  // namespace
}  // namespace nnc::test
