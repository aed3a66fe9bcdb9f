#include "core/lowering/memory/timeline.h"

#include <algorithm>

namespace nnc::memory {

Moments::Moments(Program& program, const std::vector<ScratchBuffer>& buffers)
    : buffers_(buffers), is_host_(buffers.size()) {
  places_.reserve(buffers.size());
  for (const ScratchBuffer& buffer : buffers) places_.push_back(buffer.placed_at);
  for (std::optional<Address>& place : places_) {
    if (!place) continue;
    place = resolve(*place);
    is_host_[place->index] = true;
  }

  std::vector<std::size_t> starts;
  for (Step& step : program.steps) {
    starts.push_back(moments_.size());
    collect(step);
  }
  starts.push_back(moments_.size());
  for (std::size_t unit = 1; unit < starts.size(); ++unit) {
    units_.emplace_back(moments_.data() + starts[unit - 1], starts[unit] - starts[unit - 1]);
  }
}

std::optional<int> Moments::whole_host(int buffer) const {
  const int host = places_[buffer] ? places_[buffer]->index : buffer;
  if (buffers_[host].size != buffers_[buffer].size) return std::nullopt;
  return host;
}

// Concats can nest buffers as deep as the graph is long, so each walk halves the path it takes.
Address Moments::resolve(Address address) {
  const auto is_placed = [&](const Address& at) {
    return at.space == Space::scratch && places_[at.index];
  };
  const auto in_host = [&](const Address& at) -> Address {
    const Address& host = *places_[at.index];
    return {host.space, host.index, host.offset + at.offset};
  };
  while (is_placed(address)) {
    Address& place = *places_[address.index];
    if (is_placed(place)) place = in_host(place);
    address = in_host(address);
  }
  return address;
}

void Moments::mention(Address& address, bool may_write) {
  address = resolve(address);
  moments_.back().mentions.push_back({&address, may_write});
}

void Moments::collect(Step& step, bool is_in_part) {
  const auto read_if_address = [&](auto& source) {
    if (auto* address = std::get_if<Address>(&source)) mention(*address, false);
  };
  if (!is_in_part) moments_.push_back({&step});
  if (auto* call = std::get_if<Call>(&step.action)) {
    calls_.push_back(moments_.size() - 1);
    for (Argument& argument : call->arguments) {
      for (Argument::Value& value : argument.values) {
        auto* address = std::get_if<Address>(&value);
        if (address) mention(*address, argument.field->kind == FieldKind::write_pointer);
      }
    }
  } else if (auto* branch = std::get_if<Branch>(&step.action)) {
    read_if_address(branch->condition);
    for (Step& inner : branch->then_block) collect(inner, is_in_part);
    for (Step& inner : branch->else_block) collect(inner, is_in_part);
  } else if (auto* repeat = std::get_if<Repeat>(&step.action)) {
    const std::size_t begin = moments_.size() - 1;
    if (repeat->condition) mention(*repeat->condition, false);
    for (Step& inner : repeat->body) collect(inner, is_in_part);
    if (!is_in_part) moments_.push_back({.loop_length = static_cast<int>(moments_.size() - begin)});
  } else if (auto* parallel = std::get_if<Parallel>(&step.action)) {
    for (Step& inner : parallel->body) collect(inner, true);
  } else if (auto* text = std::get_if<TextCall>(&step.action)) {
    for (TextCall::Place& input : text->inputs) mention(input.address, false);
    mention(text->result.address, true);
  } else if (auto* assign = std::get_if<Assign>(&step.action)) {
    read_if_address(assign->source);
  }
}

namespace {

class TimelineMaker {
 public:
  TimelineMaker(Timeline& timeline, const Moments& moments,
                const std::vector<ScratchBuffer>& buffers)
      : timeline_(timeline), moments_(moments), buffers_(buffers), times_(moments.all().size()) {}

  void make() {
    for (const int unit : timeline_.order) enter(moments_.units()[unit]);
    timeline_.end = static_cast<int>(in_time_.size());
    for (std::size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
      Lifetime& lifetime = timeline_.buffers[buffer];
      if (buffers_[buffer].output && lifetime.last >= 0) lifetime.last = timeline_.end;
    }
    for (int time = 0; time < timeline_.end; ++time) {
      if (const int length = in_time_[time]->loop_length) stretch_over_loop(time - length, time);
    }
    for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
      for (const Reuse& reuse : buffers_[buffer].reuses) try_reuse(reuse, buffer);
    }
  }

 private:
  Lifetime* lifetime_at(const Address& address) const {
    if (address.space == Space::input) return &timeline_.inputs[address.index];
    return address.space == Space::scratch ? &timeline_.buffers[address.index] : nullptr;
  }

  template <class Visit>
  void for_each_named(const Moment& moment, const Visit& visit) const {
    for (const Mention& mention : moment.mentions) {
      if (Lifetime* lifetime = lifetime_at(*mention.address)) visit(*lifetime);
    }
  }

  void enter(std::span<const Moment> unit) {
    for (const Moment& moment : unit) {
      const int time = static_cast<int>(in_time_.size());
      in_time_.push_back(&moment);
      times_[&moment - moments_.all().data()] = time;
      if (unit.front().step->can_fail) timeline_.last_failure = time;
      for_each_named(moment, [&](Lifetime& lifetime) {
        lifetime.first = std::min(lifetime.first, time);
        lifetime.last = time;
      });
    }
  }

  // What crosses a loop's edge must outlast all of its iterations. An input always does.
  void stretch_over_loop(int begin, int end) {
    timeline_.loop_ends[begin] = end;
    for (int time = begin; time < end; ++time) {
      for (const Mention& mention : in_time_[time]->mentions) {
        Lifetime* lifetime = lifetime_at(*mention.address);
        if (!lifetime) continue;
        const bool is_inside = lifetime->first >= begin && lifetime->last <= end;
        if (is_inside && mention.address->space == Space::scratch) continue;
        lifetime->first = std::min(lifetime->first, begin);
        lifetime->last = std::max(lifetime->last, end);
      }
    }
  }

  void try_reuse(const Reuse& reuse, int buffer) {
    const bool is_input = reuse.source.space == Space::input;
    const std::optional<int> from =
        is_input ? std::optional(reuse.source.index) : moments_.whole_host(reuse.source.index);
    const std::optional<int> to = moments_.whole_host(buffer);
    if (!from || !to) return;
    Lifetime& source = *lifetime_at({reuse.source.space, *from});
    Lifetime& result = timeline_.buffers[*to];
    const Moment& moment = moments_.of_call(reuse.call);
    const int time = times_[&moment - moments_.all().data()];
    if (source.last != time || result.first != time) return;
    // A second operand might read the source in another order.
    int reads = 0;
    for_each_named(moment, [&](const Lifetime& other) { reads += &other == &source ? 1 : 0; });
    if (reads != 1) return;

    if (is_input) {
      if (!result.overwrites) result.overwrites = from;
    } else if (source.successor < 0 && !result.has_predecessor) {
      source.successor = *to;
      result.has_predecessor = true;
      if (reuse.is_copy) timeline_.needless.push_back(moment.step);
    }
  }

  Timeline& timeline_;
  const Moments& moments_;
  const std::vector<ScratchBuffer>& buffers_;
  std::vector<const Moment*> in_time_;
  std::vector<int> times_;  // of each moment
};

}  // namespace

Timeline::Timeline(const Moments& moments, std::vector<int> order, const Program& program,
                   const std::vector<ScratchBuffer>& buffers)
    : order(std::move(order)), buffers(buffers.size()), inputs(program.inputs.size()) {
  TimelineMaker(*this, moments, buffers).make();
}

int Timeline::tail_of(int buffer) const {
  while (buffers[buffer].successor >= 0) buffer = buffers[buffer].successor;
  return buffer;
}

}  // namespace nnc::memory
