// Pictures, which Graphviz draws.
#pragma once

#include <string>
#include <vector>

namespace nnc {

// Writes a .svg, .png or .pdf file, or else the dot text itself. With no path it prints that.
void write_drawing(const std::string& dot, const std::string& path);
bool is_picture(const std::string& path);

struct Bar {
  std::string label;
  double value;  // an infinite one fills its row
  std::string text;
  bool is_reference = false;  // and so drawn in grey
};

// Bars on one scale, from zero.
struct BarGroup {
  std::string heading;
  std::vector<Bar> bars{};
  double full_value = 0;  // by default the largest
};

// In the dot language. Whatever text it is given stays text.
std::string bar_chart(const std::string& title, const std::vector<BarGroup>& groups);

}  // namespace nnc
