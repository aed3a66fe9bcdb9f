#include "interpreter/runner.h"

#include <algorithm>

#include "interpreter/matching.h"
#include "interpreter/runner_plan.h"

namespace nnc {
namespace {

constexpr std::size_t kMaxPlans = 16;
// Trying a program that was specialized for other values costs part of a run.
constexpr int kMaxGuesses = 4;

// Those that a general program reports in the same words as a specialized one.
bool is_callers_fault(Fault fault) {
  return fault == Fault::nonfinite || fault == Fault::state_full;
}

}  // namespace

Runner::Runner(std::shared_ptr<const Session> session) : session_(std::move(session)) {}
Runner::~Runner() = default;

const std::vector<Data>& Runner::run(const Feeds& feeds, const Destinations& destinations) {
  step(feeds, destinations);
  for (const Growth& growth : program().signature.growths) read(growth.tensor.output);
  return results();
}

const std::vector<Data>& Runner::step(const Feeds& feeds, const Destinations& destinations) {
  compute(feeds, destinations);
  commit();
  return results();
}

const Data& Runner::read(int port) { return plans_.at(0)->read(port); }

void Runner::compute(const Feeds& feeds, const Destinations& destinations) {
  check_apart(destinations);
  wrong_guesses_.clear();
  choose_and_run(feeds, destinations);
  // Had the run failed, the inputs would be to blame.
  for (const auto& plan : plans_) {
    if (std::ranges::count(wrong_guesses_, plan->program.get()) > 0) plan->record.add(false);
  }
  forget_replaced_plans();
}

// The plan that ran moves to the front.
void Runner::choose_and_run(const Feeds& feeds, const Destinations& destinations) {
  int guesses = 0;
  for (const bool general : {false, true}) {
    for (auto plan = plans_.begin(); plan != plans_.end(); ++plan) {
      if ((*plan)->program->grows != general || (!general && guesses == kMaxGuesses)) continue;
      if (!matches(*(*plan)->program, feeds, (*plan)->dims)) continue;
      if (!is_worth_trying(**plan, feeds)) continue;
      if (try_run(**plan, feeds, destinations)) {
        std::rotate(plans_.begin(), plan, plan + 1);
        return;
      }
      ++guesses;
    }
  }

  // Another thread may have met these inputs.
  Extents dims;
  for (const auto& program : session_->programs()) {
    const auto has_it = [&](const auto& plan) { return plan->program == program; };
    if (guesses >= kMaxGuesses || std::ranges::any_of(plans_, has_it)) continue;
    if (!matches(*program, feeds, dims)) continue;
    if (try_run(adopt(program, feeds), feeds, destinations)) return;
    ++guesses;
  }

  compile_and_run(feeds, destinations);
}

// Each program is more cautious than the one before.
void Runner::compile_and_run(const Feeds& feeds, const Destinations& destinations) {
  const auto serves = [&](const std::shared_ptr<const Program>& program) {
    return try_run(adopt(program, feeds), feeds, destinations);
  };
  const Feeds all = with_state(feeds);
  const std::shared_ptr<const Program> first = session_->program_for(all);
  if (serves(first) || (first->grows && serves(session_->specialize_for(all)))) return;

  // The values that decided its shapes were computed before the passes, which round otherwise.
  if (serves(session_->specialize_with_leeway(all))) return;
  Options plain = session_->options();
  const bool has_dense_state = first->signature.growths.empty() && !plain.stream;
  if (std::exchange(plain.optimize, false) && has_dense_state) {
    Plan& plan = adopt(session_->with_options(std::move(plain))->specialize_for(all), feeds);
    plan.is_stopgap = true;
    if (try_run(plan, feeds, destinations)) return;
  }
  unsupported("a computed value that decides a shape changes from one run to the next");
}

bool Runner::is_worth_trying(Plan& plan, const Feeds& feeds) const {
  const auto is_general = [](const auto& other) { return other->program->grows; };
  if (plan.is_stopgap) return false;
  if (!plan.program->grows) {
    return plan.record.is_trusted() || std::ranges::none_of(plans_, is_general);
  }
  if (!plan.record.is_trusted()) return false;
  return !plan.record.has_settled_on(plan.dims) || !session_->has_steady_sizes(feeds);
}

// Only after a run, whose inputs may lie in their results. One that ran again is worth keeping.
void Runner::forget_replaced_plans() {
  const bool has_stopgap = std::any_of(plans_.begin() + 1, plans_.end(),
                                       [](const auto& plan) { return plan->is_stopgap; });
  if (!std::exchange(has_new_general_plan_, false) && !has_stopgap) return;
  const Session::Programs current = session_->programs();
  const auto is_replaced = [&](const auto& plan) {
    return (plan->program->grows || !plan->record.was_reused()) &&
           std::ranges::count(current, plan->program) == 0;
  };
  plans_.erase(std::remove_if(plans_.begin() + 1, plans_.end(), is_replaced), plans_.end());
  session_->release_unused_weights();
}

void Runner::commit() { plans_.at(0)->commit(); }

Frame Runner::bind(const Feeds& feeds) {
  Plan& plan = likeliest_plan(feeds);
  plan.bind(feeds, {});
  return plan.frame(nullptr);
}

void Runner::accept() { plans_.at(0)->shape_results_by_inputs(); }

void Runner::expect_room(const Destinations& destinations) {
  check_apart(destinations);
  plans_.at(0)->expect_room(destinations);
}

void Runner::deliver(const Destinations& destinations) { plans_.at(0)->deliver(destinations); }

// The one that `compute` would try first. It moves to the front.
Runner::Plan& Runner::likeliest_plan(const Feeds& feeds) {
  for (auto plan = plans_.begin(); plan != plans_.end(); ++plan) {
    if ((*plan)->is_stopgap || !matches(*(*plan)->program, feeds, (*plan)->dims)) continue;
    std::rotate(plans_.begin(), plan, plan + 1);
    return *plans_.front();
  }
  Extents dims;
  for (const auto& program : session_->programs()) {
    if (matches(*program, feeds, dims)) return adopt(program, feeds);
  }
  return adopt(session_->specialize_for(with_state(feeds)), feeds);
}

// Specializing may read values, and the carried state's are among them.
Feeds Runner::with_state(Feeds feeds) const {
  for (const auto& [input, output] : session_->options().states) {
    if (state_.contains(input)) feeds.emplace(input, state_.at(input));
  }
  growing_.add_to(feeds);
  const auto generator = state_.find(Signature::kGeneratorState);
  if (generator != state_.end()) feeds.insert(*generator);
  return feeds;
}

Runner::Plan& Runner::adopt(std::shared_ptr<const Program> program, const Feeds& feeds) {
  auto plan = std::make_unique<Plan>(std::move(program), *this);
  if (!matches(*plan->program, feeds, plan->dims)) internal_error("a program refuses its inputs");
  has_new_general_plan_ |= plan->program->grows;
  if (plans_.size() == kMaxPlans) {
    // A general plan is the last to go, since it remembers whether it is worth trying.
    const auto oldest = std::find_if(plans_.rbegin(), plans_.rend() - 2,
                                     [](const auto& other) { return !other->program->grows; });
    plans_.erase(std::next(oldest).base());
  }
  return **plans_.insert(plans_.begin(), std::move(plan));
}

bool Runner::try_run(Plan& plan, const Feeds& feeds, const Destinations& destinations) {
  const Program& program = *plan.program;
  plan.bind(feeds, destinations);
  const Failure* failure = plan.run();
  // Only a specialized program can tell a caller's error from what a general one did not foresee.
  const bool is_wrong_guess = failure && (failure->fault == Fault::value_changed ||
                                          (program.grows && !is_callers_fault(failure->fault)));
  if (failure && !is_wrong_guess) throw RunFailure(*failure);
  if (failure) {
    wrong_guesses_.push_back(&program);
    return false;
  }
  plan.record.add(true);
  plan.expect_room(destinations);
  plan.deliver(destinations);
  return true;
}

const std::vector<Data>& Runner::results() const { return plans_.at(0)->results; }
const Program& Runner::program() const { return *plans_.at(0)->program; }
Executable& Runner::executable() { return plans_.at(0)->executable(); }

void Runner::reset() {
  state_.clear();
  growing_.reset();
}

void Runner::seek_random(std::int64_t runs) {
  state_[Signature::kGeneratorState] = Tensor::from_integers(DType::int64, {}, {&runs, 1});
}

}  // namespace nnc
