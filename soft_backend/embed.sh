#!/bin/sh
# Prints the C++ source of shipped_files(), which holds the text of the files given.
set -eu

echo '#include "soft_backend/shipped.h"'
echo 'namespace nnc::soft_backend {'
echo 'using namespace std::string_view_literals;'
echo 'constexpr ShippedFile kFiles[] = {'
for path in "$@"; do
  printf '{"%s", R"shipped(' "$path"
  cat "$path"
  echo ')shipped"sv},'
done
echo '};'
echo 'std::span<const ShippedFile> shipped_files() { return kFiles; }'
echo '}'
