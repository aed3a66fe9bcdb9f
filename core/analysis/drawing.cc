#include "core/analysis/drawing.h"

#include <algorithm>
#include <string_view>

#include "runtime/error.h"

namespace nnc {
namespace {

constexpr std::size_t kLineWidth = 56;  // bytes
constexpr std::size_t kLongestText = 6 * kLineWidth;
constexpr std::ptrdiff_t kBoxesOfLargeDrawing = 400;

constexpr const char* kPreamble = R"(digraph model {
compound=true; ranksep=0.3; fontname=Helvetica; fontsize=11;
node [shape=box, style="rounded,filled", fillcolor="#f2f2f2", fontname=Helvetica, fontsize=10];
edge [fontname=Helvetica, fontsize=9, color="#666666", arrowsize=0.7];
)";
// Graphviz otherwise spends minutes on polishing.
constexpr const char* kQuickLayout = "nslimit=2; mclimit=0.2; splines=line;\n";

// Where to cut text so that at most `width` bytes stay: after a space, or between characters.
std::size_t cut_before(std::string_view text, std::size_t width) {
  if (text.size() <= width) return text.size();
  const std::size_t space = text.rfind(' ', width - 1);
  if (space != std::string_view::npos && space > width / 2) return space + 1;
  while ((static_cast<unsigned char>(text[width]) & 0xc0) == 0x80) --width;
  return width;
}

// Text for a quoted label, wrapped into lines that each end with `line_end`.
std::string label_lines(std::string_view raw, std::string_view line_end = "\\n") {
  std::string text = printable(raw);
  if (text.size() > kLongestText) text = text.substr(0, cut_before(text, kLongestText)) + "...";

  std::string label;
  for (std::string_view rest = text; !rest.empty(); label += line_end) {
    const std::size_t length = cut_before(rest, kLineWidth);
    for (const char c : rest.substr(0, length)) {
      if (c == '"' || c == '\\') label += '\\';
      label += c;
      if (c == '&') label += "amp;";  // Graphviz reads entities even in plain labels.
    }
    rest.remove_prefix(length);
  }
  return label;
}

}  // namespace

int Drawing::add_box(Box box) {
  const int number = static_cast<int>(boxes_.size());
  clusters_[box.cluster].boxes.push_back(number);
  boxes_.push_back(std::move(box));
  return number;
}

int Drawing::add_cluster(Cluster cluster) {
  const int number = static_cast<int>(clusters_.size());
  clusters_[cluster.parent].clusters.push_back(number);
  clusters_.push_back(std::move(cluster));
  return number;
}

std::vector<std::vector<int>> Drawing::neighbours() const {
  std::vector<std::vector<int>> result(boxes_.size());
  const auto connect = [&](int a, int b) {
    result[a].push_back(b);
    result[b].push_back(a);
  };
  for (const Edge& edge : edges_) connect(edge.from, edge.to);
  for (std::size_t i = 1; i < clusters_.size(); ++i) {
    if (!clusters_[i].boxes.empty()) connect(clusters_[i].owner, clusters_[i].boxes[0]);
  }
  return result;
}

void Drawing::keep_around(const std::string& name, int depth) {
  std::vector<int> frontier;
  for (int box = 0; box < std::ssize(boxes_); ++box) {
    const bool is_named = std::ranges::count(boxes_[box].names, name) > 0;
    boxes_[box].visibility = is_named ? Visibility::focus : Visibility::hidden;
    if (is_named) frontier.push_back(box);
  }
  if (frontier.empty()) invalid("the graph has no node or tensor {} to draw around", quote(name));

  const std::vector<std::vector<int>> adjacent = neighbours();
  for (int distance = 0; distance <= depth && !frontier.empty(); ++distance) {
    std::vector<int> next;
    for (const int box : frontier) {
      for (const int neighbour : adjacent[box]) {
        if (boxes_[neighbour].visibility != Visibility::hidden) continue;
        boxes_[neighbour].visibility = distance < depth ? Visibility::shown : Visibility::stub;
        next.push_back(neighbour);
      }
    }
    frontier = std::move(next);
  }
}

std::string Drawing::box_text(int box) const {
  if (boxes_[box].visibility == Visibility::hidden) return {};
  if (boxes_[box].visibility == Visibility::stub) {
    return fmt::format("n{} [label=\"...\", shape=plain, style=\"\"];\n", box);
  }
  std::string label;
  for (const std::string& line : boxes_[box].lines) label += label_lines(line);
  for (const std::string& line : boxes_[box].details) label += label_lines(line, "\\l");
  const std::string& style = boxes_[box].style;
  return fmt::format("n{} [label=\"{}\"{}{}{}];\n", box, label, style.empty() ? "" : ", ", style,
                     boxes_[box].visibility == Visibility::focus ? ", penwidth=3" : "");
}

std::string Drawing::contents_text(int cluster) const {
  std::string text;
  for (const int box : clusters_[cluster].boxes) text += box_text(box);
  for (const int inner : clusters_[cluster].clusters) {
    const std::string contents = contents_text(inner);
    if (contents.empty()) continue;
    text += fmt::format("subgraph cluster_{} {{\nlabel=\"{}\"; labeljust=l; style=rounded;\n{}}}\n",
                        inner, label_lines(clusters_[inner].label), contents);
  }
  return text;
}

bool Drawing::is_drawn(int from, int to) const {
  const auto [clearer, fainter] = std::minmax(boxes_[from].visibility, boxes_[to].visibility);
  return clearer < Visibility::stub && fainter < Visibility::hidden;
}

std::string Drawing::edges_text() const {
  std::string text;
  for (const auto& [from, to, label] : edges_) {
    if (!is_drawn(from, to)) continue;
    text += fmt::format("n{} -> n{} [label=\" {}\"];\n", from, to, label_lines(label, "\\l"));
  }
  for (std::size_t i = 1; i < clusters_.size(); ++i) {
    const std::vector<int>& boxes = clusters_[i].boxes;
    if (boxes.empty() || !is_drawn(clusters_[i].owner, boxes[0])) continue;
    text += fmt::format("n{} -> n{} [lhead=cluster_{}, style=dashed, minlen=2];\n",
                        clusters_[i].owner, boxes[0], i);
  }
  return text;
}

std::string Drawing::to_dot(const std::string& caption) const {
  std::string text = kPreamble;
  const auto hidden = std::ranges::count(boxes_, Visibility::hidden, &Box::visibility);
  if (std::ssize(boxes_) - hidden > kBoxesOfLargeDrawing) text += kQuickLayout;
  if (!caption.empty()) text += fmt::format("labelloc=t; label=\"{}\";\n", label_lines(caption));
  return text + contents_text(kTop) + edges_text() + "}\n";
}

}  // namespace nnc
