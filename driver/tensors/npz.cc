#include "driver/tensors/npz.h"

#include <zip.h>

#include "driver/tensors/npy.h"
#include "io/files.h"

namespace nnc {
namespace {

constexpr std::string_view kMemberExtension = ".npy";

}  // namespace

NpzFile::NpzFile(const std::string& path) {
  open_file(path);  // for its errors, and so that the file counts as read
  int code = 0;
  zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, &code);
  if (archive == nullptr) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string reason = zip_error_strerror(&error);
    zip_error_fini(&error);
    invalid("cannot read it as a .npz file: {}", reason);
  }
  archive_.reset(archive, zip_discard);
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    const char* member = zip_get_name(archive, i, 0);
    const std::string_view name = member ? member : "";
    if (!name.ends_with(kMemberExtension)) continue;
    names_.emplace_back(name.substr(0, name.size() - kMemberExtension.size()));
  }
}

Tensor NpzFile::read(const std::string& name, std::int64_t most_bytes) const {
  const std::string file = name + std::string(kMemberExtension);
  zip_stat_t stated{};
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(
      zip_fopen(archive_.get(), file.c_str(), 0), zip_fclose);
  if (!member || zip_stat(archive_.get(), file.c_str(), 0, &stated) != 0) {
    invalid("cannot read {}: {}", quote(name), zip_strerror(archive_.get()));
  }
  if (stated.size > static_cast<std::uint64_t>(most_bytes)) {
    over_limit("{} has {} bytes, which is more than --max-memory allows", quote(name), stated.size);
  }

  // The stated size may be false, so memory follows what arrives. The end verifies the checksum.
  std::string bytes;
  std::string piece(1 << 16, '\0');
  while (const zip_int64_t count = zip_fread(member.get(), piece.data(), piece.size())) {
    if (count < 0) invalid("cannot read {}: {}", quote(name), zip_file_strerror(member.get()));
    bytes.append(piece, 0, count);
    if (bytes.size() > stated.size) invalid("{} is longer than the archive says", quote(name));
  }
  return parse_npy(bytes);
}

}  // namespace nnc
