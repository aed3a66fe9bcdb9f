// Shows the report of `nnc compare`.
#pragma once

#include "driver/commands/reports.h"

namespace nnc {

void print_loss_tables(const Report& report);
std::string loss_chart(const std::string& model, const Report& report);  // in the dot language

}  // namespace nnc
