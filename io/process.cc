#include "io/process.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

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

pid_t spawn(std::vector<std::string>& arguments, const File& in, const File& out, const File& err) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(in.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(out.get()), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(err.get()), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) invalid("cannot start {}: {}", quote(arguments[0]), std::strerror(error));
  return child;
}

// All of its result but the output.
ProcessResult wait_for(pid_t child, const File& err) {
  int status = 0;
  rusage usage{};
  while (wait4(child, &status, 0, &usage) < 0) {
    if (errno != EINTR) invalid("lost a program that nnc started: {}", std::strerror(errno));
  }
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : kSignalStatus + WTERMSIG(status),
          .output = {},
          .errors = contents_of(err),
          .peak_memory = std::int64_t{usage.ru_maxrss} * 1024};
}

}  // namespace

ProcessResult run_process(std::vector<std::string> arguments, std::string_view input) {
  const File in = unnamed_file(input);
  const File out = unnamed_file();
  const File err = unnamed_file();
  ProcessResult result = wait_for(spawn(arguments, in, out, err), err);
  result.output = contents_of(out);
  return result;
}

// Unlike a pipe, a socket can be written without a signal once the other end has gone.
Child::Child(std::vector<std::string> arguments) : errors_(unnamed_file()) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    invalid("cannot start {}: {}", quote(arguments[0]), std::strerror(errno));
  }
  socket_.reset(fdopen(ends[0], "r"));
  const File other_end(fdopen(ends[1], "r"));
  id_ = spawn(arguments, other_end, other_end, errors_);
}

Child::~Child() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

bool Child::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(fileno(socket_.get()), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) bytes.remove_prefix(sent);
  }
  return true;
}

bool Child::receive(void* bytes, std::size_t size) const {
  return size == 0 || std::fread(bytes, size, 1, socket_.get()) == 1;
}

ProcessResult Child::finish() {
  if (id_ == 0) invalid("a program that nnc started has ended");
  shutdown(fileno(socket_.get()), SHUT_RDWR);
  return wait_for(std::exchange(id_, 0), errors_);
}

}  // namespace nnc
