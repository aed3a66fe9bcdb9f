#include "io/safeguards.h"

#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "runtime/error.h"

namespace nnc {
namespace {

// The same for every path and link that leads to one file.
using FileIdentity = std::pair<dev_t, ino_t>;

std::optional<FileIdentity> regular_file_at(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino};
}

std::atomic<bool> protects_files = false;
std::mutex read_files_mutex;
std::set<FileIdentity> read_files;

std::atomic<int> delay_count = 0;
std::atomic<int> waiting_signal = 0;

void end_by(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void on_interrupt(int signal) {
  waiting_signal = signal;
  if (delay_count == 0) end_by(signal);
}

}  // namespace

void protect_files_that_are_read() { protects_files = true; }

void note_file_is_read(const std::string& path) {
  if (!protects_files) return;
  const std::lock_guard lock(read_files_mutex);
  if (const auto file = regular_file_at(path)) read_files.insert(*file);
}

void refuse_if_read(const std::string& path) {
  if (!protects_files) return;
  const std::lock_guard lock(read_files_mutex);
  if (const auto file = regular_file_at(path); file && read_files.contains(*file)) {
    invalid("will not write over {}, which this command reads; give another place with -o",
            quote(path));
  }
}

void clean_up_on_interrupt() {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE}) {
    // One that is ignored, as under nohup, stays so.
    if (std::signal(signal, on_interrupt) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

InterruptDelay::InterruptDelay() { ++delay_count; }

InterruptDelay::~InterruptDelay() {
  if (--delay_count == 0 && waiting_signal != 0) end_by(waiting_signal);
}

void InterruptDelay::throw_if_interrupted() {
  if (waiting_signal != 0) invalid("interrupted");
}

}  // namespace nnc
