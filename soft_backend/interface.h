// How a program meets its caller in source: the members that stand for its tensors and symbols, and
// the scratch that it needs beyond its arena.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/program.h"
#include "soft_backend/serializer.h"
#include "soft_backend/template.h"

namespace nnc::soft_backend {

class Interface {
 public:
  // The inputs' defaults become parameters.
  Interface(const Program& program, Serializer& serializer);

  const std::string& input(int tensor) const { return inputs_.at(tensor).name; }
  const std::string& output(int tensor) const { return outputs_.at(tensor).name; }
  // An expression over the members of `dims`.
  std::string source(const Dim& dim) const;

  std::int64_t scratch_bytes() const { return scratch_bytes_; }
  std::int64_t state_bytes() const;

  // What the templates know about the tensors and symbols.
  Scope scope() const;

 private:
  struct Member {
    std::string name;
    std::string js_name;  // a literal
    std::string about;    // a comment
    Type type;
    int index = 0;  // among the program's inputs or outputs
    bool is_state = false;
    std::optional<std::int64_t> default_offset{};  // among the parameters
  };

  static std::vector<Member> members_of(const std::vector<Port>& ports,
                                        const std::vector<Type>& types);
  void name_symbols();

  Scope tensor_scope(const Member& member) const;
  void add_tensors(Scope& scope) const;
  void add_sharing(Scope& scope) const;
  void add_states(Scope& scope) const;
  void add_symbols(Scope& scope) const;
  void add_strings(Scope& scope) const;
  void add_streaming(Scope& scope) const;
  bool is_known_at_entry(const Dim& dim) const;

  const Program& program_;
  std::vector<Member> inputs_;
  std::vector<Member> outputs_;
  std::vector<Symbol> symbols_;                        // the caller's come first
  std::map<std::string, std::string> symbol_members_;  // by the symbol's name
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace nnc::soft_backend
