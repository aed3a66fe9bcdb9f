// Boxes, edges and clusters, and their text in the dot language. It knows nothing of the IR, and
// whatever text it is given stays text.
#pragma once

#include <string>
#include <vector>

namespace nnc {

class Drawing {
 public:
  static constexpr int kTop = 0;  // the cluster that is the whole drawing

  enum class Visibility { shown, focus, stub, hidden };  // a stub stands for what goes on

  struct Box {
    int cluster = kTop;
    std::vector<std::string> lines{};    // centred
    std::string style{};                 // dot attributes
    std::vector<std::string> names{};    // by which it is found
    std::vector<std::string> details{};  // below the lines, flush left
    Visibility visibility = Visibility::shown;
  };
  struct Edge {
    int from;
    int to;
    std::string label;
  };
  struct Cluster {
    int parent;
    int owner;  // a box, from which an arrow points to the cluster
    std::string label;
    std::vector<int> boxes{};
    std::vector<int> clusters{};
  };

  // These give the number by which the new part is known.
  int add_box(Box box);
  int add_cluster(Cluster cluster);
  void add_edge(Edge edge) { edges_.push_back(std::move(edge)); }

  // Hides the boxes that are more than `depth` edges from those with this name.
  void keep_around(const std::string& name, int depth);

  std::string to_dot(const std::string& caption) const;

 private:
  std::vector<std::vector<int>> neighbours() const;
  std::string box_text(int box) const;
  std::string contents_text(int cluster) const;
  std::string edges_text() const;
  bool is_drawn(int from, int to) const;

  std::vector<Box> boxes_;
  std::vector<Edge> edges_;
  std::vector<Cluster> clusters_{{kTop, 0, ""}};
};

}  // namespace nnc
