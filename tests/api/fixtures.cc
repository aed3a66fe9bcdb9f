#include "tests/api/fixtures.h"

#include "tests/support/models.h"

namespace api_test {

std::string bytes_of(const std::string& text) { return nnc::test::model_bytes(text); }

}  // namespace api_test
