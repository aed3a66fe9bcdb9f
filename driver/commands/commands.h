// The commands. Each returns its exit status, or throws.
#pragma once

#include "driver/flags.h"

namespace nnc {

int info_command(const Flags& flags);
int run_command(const Flags& flags);
int check_command(const Flags& flags);
int dot_command(const Flags& flags);
int bench_command(const Flags& flags);
int compile_command(const Flags& flags);
int stream_command(const Flags& flags);
int calibrate_command(const Flags& flags);
int compare_command(const Flags& flags);

}  // namespace nnc
