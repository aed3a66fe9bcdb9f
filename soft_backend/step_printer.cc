#include "soft_backend/step_printer.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "soft_backend/boards.h"
#include "soft_backend/names.h"

namespace nnc::soft_backend {
namespace {

constexpr int kStepsPerFunction = 16;
constexpr std::int64_t kFrameOverhead = 256;  // saved registers, spills and padding
constexpr std::size_t kCommentWidth = 88;

using Steps = std::span<const Step>;

// It stops counting once there are more than `most`.
int count_steps(Steps steps, int most = kStepsPerFunction) {
  int count = 0;
  for (const Step& step : steps) {
    if (++count > most) break;
    if (const auto* branch = std::get_if<Branch>(&step.action)) {
      count += count_steps(branch->then_block, most - count);
      count += count_steps(branch->else_block, most - count);
    } else if (const auto* repeat = std::get_if<Repeat>(&step.action)) {
      count += count_steps(repeat->body, most - count);
    } else if (const auto* parallel = std::get_if<Parallel>(&step.action)) {
      count += count_steps(parallel->body, most - count);
    }
  }
  return count;
}

// The most leading steps that fit one function, and at least one.
Steps first_part(Steps steps) {
  std::size_t size = 1;
  int count = count_steps(steps.first(1));
  while (size < steps.size() &&
         (count += count_steps(steps.subspan(size, 1))) <= kStepsPerFunction) {
    ++size;
  }
  return steps.first(size);
}

std::string_view status_of(Fault fault) {
  switch (fault) {
    case Fault::bad_dimension: return "bad_dimension";
    case Fault::bad_index: return "bad_index";
    case Fault::bad_branch: return "bad_branch";
    case Fault::value_changed: return "value_changed";
    case Fault::loop_limit: return "loop_limit";
    case Fault::nonfinite: return "nonfinite";
    case Fault::state_full: return "state_full";
  }
  internal_error("unknown fault");
}

// The shortest literal that reads back as exactly this value.
std::string real_literal(double value, FieldKind kind) {
  const bool is_single = kind == FieldKind::real32;
  if (is_single) value = static_cast<float>(value);
  if (std::isnan(value)) return "kNaN";
  if (std::isinf(value)) return value < 0 ? "-kInfinity" : "kInfinity";
  std::string text =
      is_single ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return is_single ? text + "f" : text;
}

bool is_zero(const Argument::Value& value) {
  if (const auto* dim = std::get_if<Dim>(&value)) return *dim == 0;
  const auto* real = std::get_if<double>(&value);
  return real != nullptr && *real == 0 && !std::signbit(*real);
}

class StepPrinter {
 public:
  StepPrinter(const Program& program, const Interface& interface, Serializer& params,
              bool marks_calls)
      : program_(program), interface_(interface), params_(params), marks_calls_(marks_calls) {}

  PrintedSteps print() && {
    result_.stack_bytes = print_function("run", [&] { print_block(program_.steps); });
    for (const std::string& function : functions_) {
      result_.source += (result_.source.empty() ? "" : "\n") + function;
    }
    return std::move(result_);
  }

 private:
  // The function that is being printed.
  struct Function {
    std::string text{};
    int depth = 1;
    std::int64_t frame_bytes = kFrameOverhead;
    std::int64_t callee_bytes = 0;
  };

  // Returns the stack that it and its callees need.
  template <class Body>
  std::int64_t print_function(const std::string& name, const Body& print_body,
                              std::string_view parameters = {}) {
    const std::size_t place = functions_.size();
    functions_.emplace_back();
    Function caller = std::exchange(function_, {});
    open(fmt::format("NNC_APART bool {}({}) noexcept {{", name, parameters));
    print_body();
    line("return true;");
    close();
    Function printed = std::exchange(function_, std::move(caller));
    functions_[place] = std::move(printed.text);
    return printed.frame_bytes + printed.callee_bytes;
  }

  void print_block(Steps steps) {
    if (count_steps(steps) <= kStepsPerFunction) return print_inline(steps);
    while (!steps.empty()) {
      const Steps part = first_part(steps);
      const std::string name = fmt::format("part_{}", functions_.size());
      const std::int64_t stack_bytes = print_function(name, [&] { print_inline(part); });
      function_.callee_bytes = std::max(function_.callee_bytes, stack_bytes);
      line(fmt::format("if (!{}()) return false;", name));
      steps = steps.subspan(part.size());
    }
  }

  void print_inline(Steps steps) {
    for (const Step& step : steps) {
      ++step_number_;
      comment(
          fmt::format("Step {}{}{}", step_number_, step.origin.empty() ? "" : ": ", step.origin));
      comment(step.shapes);
      std::visit([&](const auto& action) { print(action, step); }, step.action);
    }
  }

  void print(const Call& call, const Step& step) {
    const Kernel& kernel = *call.kernel;
    result_.headers.insert(kernel.header);
    // Compilers need not give the structs of one function the same place. Those for boards do.
    const auto size = static_cast<std::int64_t>(kernel.args_size);
    function_.frame_bytes = board_for(*program_.profile)
                                ? std::max(function_.frame_bytes, kFrameOverhead + size)
                                : function_.frame_bytes + size;
    open("{");
    std::string name = kernel.name;
    if (!call.known.empty()) name.insert(name.size() - 1, ", " + call.known);
    line(fmt::format("Args<{}> a{{}};", name));
    for (const Argument& argument : call.arguments) print(argument);
    const std::string invocation = fmt::format("call<{}>(a)", name);
    if (step.can_fail) {
      fail_if("!" + invocation, step.failure);
    } else {
      line(invocation + ";");
    }
    if (marks_calls_) line(fmt::format("nnc_step_done({});", step_number_));
    close();
  }

  void print(const Argument& argument) {
    const Field& field = *argument.field;
    if (argument.is_weight && program_.is_swappable) {
      const std::int64_t value = std::get<Dim>(argument.values.front()).value();
      return line(
          fmt::format("a.{} = read_int64(params + {});", field.name, params_.add_number(value)));
    }
    if (std::ranges::all_of(argument.values, is_zero)) return;
    std::string values;
    for (const Argument::Value& value : argument.values) {
      if (!values.empty()) values += ", ";
      values += std::visit([&](const auto& held) { return source(held, field.kind); }, value);
    }
    line(field.array_size == 0 ? fmt::format("a.{} = {};", field.name, values)
                               : fmt::format("set(a.{}, {});", field.name, values));
    link_activation(field.name, values);
  }

  // The `fn` of a kernels::Activation comes with the loop that applies it.
  void link_activation(std::string_view field, const std::string& function) {
    constexpr std::string_view kFunction = ".fn";
    if (!field.ends_with(kFunction) || function == "Fn::Identity") return;
    field.remove_suffix(kFunction.size());
    result_.headers.insert("kernels/activation.h");
    line(fmt::format("a.{}.loop = activate_vectors<{}>;", field, function));
  }

  static void print(const TextCall&, const Step& step) {
    unsupported("{} works on the text of strings, which needs a heap, so it cannot be generated",
                step.origin);
  }

  void print(const Branch& branch, const Step&) {
    const auto* address = std::get_if<Address>(&branch.condition);
    open(address
             ? fmt::format("if (is_true({})) {{", source(*address))
             : fmt::format("if ({} > 0) {{", interface_.source(std::get<Dim>(branch.condition))));
    print_block(branch.then_block);
    if (!branch.else_block.empty()) {
      --function_.depth;
      open("} else {");
      print_block(branch.else_block);
    }
    close();
  }

  void print(const Repeat& repeat, const Step&) {
    const std::string counter = interface_.source(Dim(Symbol{repeat.counter.name}));
    std::string start = counter + " = 0";
    std::string count = interface_.source(repeat.count);
    if (!repeat.count.is_constant()) {  // the body may assign a symbol that the count uses
      line(start + ";");
      start = "const std::int64_t count = " + std::exchange(count, "count");
    }
    std::string condition = counter + " < " + count;
    if (repeat.condition) condition += fmt::format(" && is_true({})", source(*repeat.condition));
    open(fmt::format("for ({}; {}; ++{}) {{", start, condition, counter));
    print_block(repeat.body);
    close();
  }

  void print(const Parallel& parallel, const Step&) {
    const std::string name = fmt::format("parallel_{}", functions_.size());
    const auto print_body = [&] {
      line(interface_.source(Dim(Symbol{parallel.part.name})) + " = part;");
      print_block(parallel.body);
    };
    const std::int64_t stack_bytes = print_function(name, print_body, "int part");
    function_.callee_bytes = std::max(function_.callee_bytes, stack_bytes);
    result_.headers.insert("soft_backend/support/parallel.h");
    line(fmt::format("if (!generated::run_parts(*this, {}, &Self::{})) return false;",
                     interface_.source(parallel.count), name));
  }

  void print(const Assign& assign, const Step& step) {
    const std::string symbol = interface_.source(Dim(Symbol{assign.symbol.name}));
    const auto* address = std::get_if<Address>(&assign.source);
    line(fmt::format("{} = {};", symbol,
                     address ? fmt::format("read_int64({})", source(*address))
                             : interface_.source(std::get<Dim>(assign.source))));
    if (!step.can_fail) return;
    const auto [min, max] = assign.symbol.range;
    fail_if(fmt::format("{0} < {1} || {0} > {2}", symbol, interface_.source(min), max),
            step.failure);
  }

  void print(const FindRoom&, const Step&) { internal_error("generated code cannot grow"); }

  void print(const Check& check, const Step& step) {
    fail_if(interface_.source(check.margin) + " < 0", step.failure);
  }

  void fail_if(const std::string& condition, const Failure& failure) {
    if (!failure.message.empty()) comment("Fails with: " + failure.message);
    line(fmt::format("if ({}) return fail({}, Status::{});", condition, step_number_,
                     status_of(failure.fault)));
  }

  // ---- Values

  std::string source(const Dim& dim, FieldKind) {
    if (dim.is_constant() && !std::in_range<std::int32_t>(dim.value())) {
      result_.needs_64_bits = true;
    }
    return interface_.source(dim);
  }

  std::string source(double value, FieldKind kind) { return real_literal(value, kind); }
  std::string source(Fn fn, FieldKind) { return fmt::format("Fn::{}", fn); }
  std::string source(const Address& address, FieldKind) { return source(address); }

  std::string source(const Address& address) {
    switch (address.space) {
      case Space::scratch: return offset_from("scratch", address.offset);
      case Space::input:
        return offset_from("in." + interface_.input(address.index), address.offset);
      case Space::output:
        return offset_from("out." + interface_.output(address.index), address.offset);
      case Space::constant:
        return offset_from("params", address.offset + constant_offset(address.index));
    }
    internal_error("unknown address space");
  }

  std::string offset_from(const std::string& base, const Dim& offset) const {
    if (offset == 0) return base;
    const std::string text = interface_.source(offset);
    return offset.is_constant() ? base + " + " + text : base + " + (" + text + ")";
  }

  std::int64_t constant_offset(int index) {
    const auto [place, is_new] = constant_offsets_.try_emplace(index);
    if (is_new) place->second = params_.add(program_.constants.at(index));
    return place->second;
  }

  // ---- Text

  void line(const std::string& text) {
    function_.text.append(2 * function_.depth, ' ');
    function_.text += text + "\n";
  }

  void open(const std::string& text) {
    line(text);
    ++function_.depth;
  }

  void close() {
    --function_.depth;
    line("}");
  }

  // Wraps at spaces.
  void comment(std::string_view text) {
    while (!text.empty()) {
      std::size_t end = text.size() <= kCommentWidth ? text.size() : text.rfind(' ', kCommentWidth);
      if (end == std::string_view::npos) end = std::min(text.find(' '), text.size());
      line("// " + comment_text(text.substr(0, end)));
      text.remove_prefix(std::min(end + 1, text.size()));
    }
  }

  const Program& program_;
  const Interface& interface_;
  Serializer& params_;
  bool marks_calls_;
  std::map<int, std::int64_t> constant_offsets_;
  std::vector<std::string> functions_;
  Function function_;
  int step_number_ = 0;
  PrintedSteps result_;
};

}  // namespace

PrintedSteps print_steps(const Program& program, const Interface& interface, Serializer& params,
                         bool marks_calls) {
  return StepPrinter(program, interface, params, marks_calls).print();
}

}  // namespace nnc::soft_backend
