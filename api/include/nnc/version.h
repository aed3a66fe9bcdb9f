// The one place where nnc's version is written. The command, the library and the packages read it.
#pragma once

#define NNC_VERSION "0.1.0"
