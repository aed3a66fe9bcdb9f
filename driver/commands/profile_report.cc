#include "driver/commands/profile_report.h"

#include <algorithm>
#include <map>

#include "driver/system/console.h"

namespace nnc {
namespace {

std::string gemm_provider(std::string_view kernel) {
  for (const char* provider : {"openblas", "packed"}) {
    if (kernel.find(provider) != std::string_view::npos) return provider;
  }
  return {};
}

void sort_by_cost(Report& entries, const std::string& unit) {
  std::ranges::stable_sort(entries.get_ref<Report::array_t&>(), std::greater(),
                           [&](const Report& entry) { return entry[unit].get<double>(); });
}

Report totals_by_kernel(const Report& calls, const std::string& unit) {
  struct Total {
    double calls = 0, cost = 0;
  };
  std::map<std::string, Total> totals;
  for (const Report& call : calls) {
    Total& total = totals[call["kernel"].get<std::string>()];
    total.calls += call["calls"].get<double>();
    total.cost += call[unit].get<double>();
  }
  Report kernels = Report::array();
  for (const auto& [kernel, total] : totals) {
    kernels.push_back({{"kernel", kernel}, {"calls", total.calls}, {unit, total.cost}});
  }
  return kernels;
}

// The columns that calls and totals have in common.
Table cost_table(const Report& entries, const std::string& unit, int decimals) {
  double total = 0;
  for (const Report& entry : entries) total += entry[unit].get<double>();
  const std::string heading = fmt::format("{:>9}", unit);
  Table rows = {{heading, " share", "calls", "kernel"}};
  for (const Report& entry : entries) {
    const double cost = entry[unit];
    rows.push_back({fmt::format("{:{}.{}f}", cost, heading.size(), decimals),
                    fmt::format("{:5.1f}%", 100 * cost / total),
                    fmt::format("{:5g}", entry["calls"].get<double>()), text_of(entry["kernel"])});
  }
  return rows;
}

}  // namespace

Report call_report(const Step& step, double calls) {
  const char* kernel = std::get<Call>(step.action).kernel->name;
  return {{"kernel", kernel},
          {"gemm", text_or_null(gemm_provider(kernel))},
          {"origin", step.origin},
          {"shapes", step.shapes},
          {"calls", calls}};
}

Report profile_report(Report calls, const std::string& unit) {
  sort_by_cost(calls, unit);
  Report kernels = totals_by_kernel(calls, unit);
  sort_by_cost(kernels, unit);
  return {{"profile", calls}, {"kernels", kernels}};
}

void print_profile(const Report& report, const std::string& unit, int decimals) {
  Table rows = cost_table(report["profile"], unit, decimals);
  auto row = rows.begin();
  row->insert(row->end(), {"GEMM", "shapes", "origin"});
  for (const Report& call : report["profile"]) {
    ++row;
    row->insert(row->end(), {call["gemm"].is_null() ? "-" : text_of(call["gemm"]),
                             text_of(call["shapes"]), call["origin"].get<std::string>()});
  }
  fmt::print("\n");
  print_table(rows);
  fmt::print("\nBy kernel:\n");
  print_table(cost_table(report["kernels"], unit, decimals));
}

}  // namespace nnc
