// Strings in generated code: indices into a table in its header.
#include <gmock/gmock.h>

#include "io/files.h"
#include "tests/generated/workshop.h"
#include "tests/strings/shop.h"

namespace nnc::test {
namespace {

class GeneratedStrings : public testing::Test, protected Workshop {};

TEST_F(GeneratedStrings, AreIndicesInCppCAndMain) {
  generate_from_text("shop", kShop,
                     {"--dim", "N=1..3", "--embed-params", "--with-c", "--with-main"});
  run_main({"shop"}, R"(
    static_assert(shop::kStrings[0] == "tea" && shop::kStrings[1] == "*/ ?\?/");
    static_assert(shop::find_string("Rome") == shop::kOtherString);
    for (int i = 0; i < shop::kStringCount; ++i) {
      CHECK(shop::find_string(shop::kStrings[i]) == i);
      CHECK(shop_find_string(shop_strings[i].data, shop_strings[i].size) == i);
    }
    const shop::Params params;
    shop::Model model(params);
    const std::int32_t cities[] = {shop::find_string("Oslo"), SHOP_OTHER_STRING};
    std::int32_t labels[2];
    float odds[4];
    CHECK(model.run({cities, {2}}, {labels, odds}) == shop::Status::ok);
    CHECK(labels[0] == 1 && odds[1] == 2 && labels[1] == 0 && odds[2] == 0.5f);)",
           R"(#include "shop_c.h")");

  write_file(*this / "input_0.txt", "Köln\r\nOslo\r\nRome");
  must_run({build(Words{"g++"} + strict_flags(), {"shop.cc", "shop_main.cc"}), path(), path()});
  EXPECT_EQ(read_file(*this / "output_0.txt"), "tea\n*/ ?\?/\ntea\n");
}

TEST_F(GeneratedStrings, ThatTheTableLacksAreNotTakenForEqual) {
  generate_from_text("same", "g (string[1] a, string[1] b) => (y) { y = Equal(a, b) }",
                     {"--embed-params"});
  run_main({"same"}, R"(
    const same::Params params;
    same::Model model(params);
    const std::int32_t other = same::kOtherString, own = same::kStringCount;
    bool y = false;
    CHECK(model.run({&other, &other}, {&y}) == same::Status::bad_index);
    CHECK(model.run({&own, &own}, {&y}) == same::Status::ok && y);)");
}

}  // namespace
}  // namespace nnc::test
