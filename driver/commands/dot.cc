// nnc dot: draws a model's graph, even one that inference refuses.

#include <algorithm>

#include "core/analysis/dot_dump.h"
#include "core/builder/builder.h"
#include "driver/commands/commands.h"
#include "driver/commands/drawings.h"
#include "driver/feeds.h"
#include "driver/system/console.h"

namespace nnc {

int dot_command(const Flags& flags) {
  const auto session = load_session(flags.model, flags);
  const std::optional<Feeds> feeds = gather_feeds_if_given(*session, flags);
  const bool wants_imported = flags.stage == "imported";

  Trace trace;
  std::optional<Graph> optimized;
  std::optional<Error> failure;
  try {
    Graph graph =
        specialize(session->model(), session->options(), feeds ? &*feeds : nullptr, &trace);
    if (!wants_imported) optimized = optimize(std::move(graph), session->options());
  } catch (const Error& error) {
    failure = error;
  }

  // After a failure there is only the imported graph to draw.
  const DotOptions options{.types = optimized ? nullptr : &trace.types,
                           .failed_node = failure ? trace.failed_node : nullptr,
                           .failure = failure ? failure->what() : "",
                           .around = flags.around,
                           .depth = flags.depth};
  const std::string dot = dump_dot(optimized ? *optimized : session->model().graph, options);
  constexpr int kLinesOfSlowLayout = 3000;
  if (is_picture(flags.destination) && std::ranges::count(dot, '\n') > kLinesOfSlowLayout) {
    note("the graph is large, so its layout is slow; --around NAME draws a part");
  }
  write_drawing(dot, flags.destination);

  if (!failure) return kExitSuccess;
  if (wants_imported && failure->kind() == Error::Kind::undecided) {
    note(fmt::format("later shapes are left out: {}", failure->what()));
    return kExitSuccess;
  }
  throw failure->within(printable(flags.model));
}

}  // namespace nnc
