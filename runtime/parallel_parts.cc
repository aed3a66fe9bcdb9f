#include "runtime/parallel_parts.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/thread_pool.h"

namespace nnc {
namespace {

// Finds the symbols that a body reads before it gives them a value.
class OuterSymbols {
 public:
  explicit OuterSymbols(const Parallel& parallel) : known_{parallel.part.name} {
    for_each_step(parallel.body, [this](const Step& step) { note(step.action); });
  }

  std::vector<Symbol> found;

 private:
  template <class... Kinds>
  void note(const std::variant<Kinds...>& any) {
    std::visit([this](const auto& held) { this->note(held); }, any);
  }

  void note(const Dim& dim) {
    for (const Symbol& symbol : dim.symbols()) {
      if (known_.insert(symbol.name).second) found.push_back(symbol);
    }
  }
  void note(const Address& address) { note(address.offset); }
  void note(double) {}
  void note(Fn) {}

  void note(const Call& call) {
    for (const Argument& argument : call.arguments) {
      for (const Argument::Value& value : argument.values) note(value);
    }
  }
  void note(const Branch& branch) { note(branch.condition); }
  void note(const Repeat& repeat) {
    note(repeat.count);
    if (repeat.condition) note(*repeat.condition);
    known_.insert(repeat.counter.name);
  }
  void note(const Assign& assign) {
    note(assign.source);
    known_.insert(assign.symbol.name);
  }
  void note(const Check& check) { note(check.margin); }
  void note(const TextCall&) { internal_error("threads cannot share a table of strings"); }
  void note(const FindRoom&) { internal_error("a part cannot move the arena"); }
  void note(const Parallel&) { internal_error("a part cannot have parts of its own"); }

  std::set<std::string> known_;
};

}  // namespace

ParallelParts::ParallelParts(const Program& program, const Parallel& parallel)
    : symbols_(OuterSymbols(parallel).found),
      values_(symbols_.size()),
      parts_(parallel.part.range.max + 1) {
  std::vector<Symbol> given = symbols_;
  given.push_back(parallel.part);
  for (std::int64_t index = 0; Part & part : parts_) {
    part.executor = make_executor(program, parallel.body, given);
    part.dims.assign(given.size(), index++);
  }
}

const Failure* ParallelParts::run(const Frame& frame, std::int64_t count) {
  run_in_parallel(static_cast<int>(count), [this, &frame](int index) { run_part(frame, index); });
  for (const Part& part : std::span(parts_).first(count)) {
    if (part.failure) return part.failure;
  }
  return nullptr;
}

void ParallelParts::run_part(const Frame& frame, int index) {
  Part& part = parts_[index];
  for (std::size_t i = 0; i < values_.size(); ++i) update(part.dims[i], values_[i]);
  Frame own = frame;
  own.dims = part.dims;
  update(part.failure, part.executor->run(own));
}

std::vector<CallProfile> ParallelParts::take_profile(double seconds) {
  std::map<const Step*, CallProfile> calls;
  double total = 0;
  for (const Part& part : parts_) {
    for (const CallProfile& call : part.executor->take_profile()) {
      CallProfile& sum = calls[call.step];
      sum = {call.step, std::max(sum.count, call.count), sum.seconds + call.seconds};
      total += call.seconds;
    }
  }
  std::vector<CallProfile> shares;
  shares.reserve(calls.size());
  for (const auto& [step, call] : calls) {
    shares.push_back({step, call.count, total > 0 ? seconds * call.seconds / total : 0});
  }
  return shares;
}

}  // namespace nnc
