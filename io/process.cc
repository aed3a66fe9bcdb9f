#include "io/process.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "io/files.h"
#include "runtime/error.h"

namespace nnc {
namespace {

constexpr int kSignalStatus = 128;

// The child's streams are files rather than pipes, so that neither side can block the other.
File unnamed_file(std::string_view contents = {}) {
  File file(std::tmpfile());
  const bool written =
      file && (contents.empty() || std::fwrite(contents.data(), contents.size(), 1, file.get()));
  if (!written || std::fseek(file.get(), 0, SEEK_SET) != 0) {
    invalid("cannot write a temporary file: {}", std::strerror(errno));
  }
  return file;
}

std::string contents_of(const File& file) {
  std::fseek(file.get(), 0, SEEK_SET);
  return read_rest(file.get());
}

}  // namespace

ProcessResult run_process(std::vector<std::string> arguments, std::string_view input) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  const File in = unnamed_file(input);
  const File out = unnamed_file();
  const File err = unnamed_file();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(in.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(out.get()), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(err.get()), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) invalid("cannot start {}: {}", quote(arguments[0]), std::strerror(error));

  int status = 0;
  rusage usage{};
  while (wait4(child, &status, 0, &usage) < 0) {
    if (errno != EINTR) invalid("lost {}: {}", quote(arguments[0]), std::strerror(errno));
  }
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : kSignalStatus + WTERMSIG(status),
          .output = contents_of(out),
          .errors = contents_of(err),
          .peak_memory = std::int64_t{usage.ru_maxrss} * 1024};
}

}  // namespace nnc
