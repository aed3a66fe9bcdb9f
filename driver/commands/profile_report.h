// What `bench --profile` says of a run's calls. Their cost has a `unit`: "us" or "instructions".
#pragma once

#include <string>

#include "driver/commands/reports.h"
#include "runtime/program.h"

namespace nnc {

// All that is said of a call but its cost.
Report call_report(const Step& step, double calls);

// The calls as "profile", and their totals as "kernels". The costliest come first.
Report profile_report(Report calls, const std::string& unit);

void print_profile(const Report& report, const std::string& unit, int decimals);

}  // namespace nnc
