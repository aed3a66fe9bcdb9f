#include "runtime/kernel_set.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <sstream>

#include "runtime/error.h"
#include "runtime/processor.h"
#include "runtime/tables/tables.h"

namespace nnc {
namespace {

struct Isa {
  std::string name;
  std::vector<std::string> features;
  std::vector<KernelTable> (*tables)();  // runs code that is built with those features
};

std::vector<std::string> split_at_commas(const char* text) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, ',');) parts.push_back(part);
  return parts;
}

#define NNC_TABLE(name) name(),
#define NNC_ISA_ROW(name)                               \
  Isa {                                                 \
#name, split_at_commas(tables::name::kFeatures), [] { \
    using namespace tables::name; \
    return std::vector{NNC_HOT_TABLES(NNC_TABLE)}; \
  } \
  }

std::vector<Isa> ask_processor() {
  std::vector<Isa> isas = {NNC_ISA_ROW(baseline)};
#if defined(__x86_64__)
  isas.insert(isas.end(), {NNC_ISA_ROW(avx2), NNC_ISA_ROW(avx512)});
#elif defined(__aarch64__)
  isas.push_back(NNC_ISA_ROW(neon));
#endif
  std::erase_if(isas,
                [](const Isa& isa) { return !std::ranges::all_of(isa.features, processor_has); });
  return isas;
}

// In a virtual machine, asking takes long.
const std::vector<Isa>& supported_isas() {
  static const auto& isas = *new std::vector<Isa>(ask_processor());
  return isas;
}

std::vector<KernelTable> plain_tables() {
  using namespace tables;
  return {NNC_PLAIN_TABLES(NNC_TABLE)};
}

std::string without_spaces(std::string_view name) {
  std::string result(name);
  std::erase(result, ' ');
  return result;
}

bool same_but_for_spaces(const char* entry, std::string_view name) {
  for (const char c : name) {
    while (*entry == ' ') ++entry;
    if (c != ' ' && *entry++ != c) return false;
  }
  return *entry == '\0';
}

class FieldCollector final : public FieldRecorder {
 public:
  void begin_struct(const char* names) override {
    std::string prefix = scopes_.empty() ? "" : next_name() + ".";
    scopes_.push_back({std::move(prefix), without_spaces(names) + ","});
  }
  void end_struct() override { scopes_.pop_back(); }
  void field(FieldKind kind, std::size_t offset, std::size_t array_size) override {
    fields.push_back({next_name(), kind, offset, array_size});
  }

  std::vector<Field> fields;

 private:
  struct Scope {
    std::string prefix;
    std::string remaining_names;
  };

  std::string next_name() {
    auto& [prefix, names] = scopes_.back();
    const std::size_t comma = names.find(',');
    std::string name = prefix + names.substr(0, comma);
    names.erase(0, comma + 1);
    return name;
  }

  std::vector<Scope> scopes_;
};

// A kernel is described when it is first asked for, since a model uses few of them.
const Kernel* described(const KernelEntry* entry) {
  static std::mutex mutex;
  static auto& kernels = *new std::map<const KernelEntry*, Kernel>;
  const std::scoped_lock lock(mutex);
  auto found = kernels.find(entry);
  if (found == kernels.end()) {
    FieldCollector collector;
    entry->describe(collector);
    found = kernels.emplace(entry, Kernel{*entry, std::move(collector.fields)}).first;
  }
  return &found->second;
}

}  // namespace

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const Isa& isa : supported_isas()) names.push_back(isa.name);
  return names;
}

KernelSet::KernelSet(std::string_view isa, std::span<const KernelTable> extra) {
  const std::vector<Isa>& isas = supported_isas();
  const auto chosen = isa.empty() ? isas.end() - 1 : std::ranges::find(isas, isa, &Isa::name);
  if (chosen == isas.end()) {
    unsupported("this machine has no instruction set {}; it has {}", quote(isa),
                join(available_isas()));
  }
  isa_ = chosen->name;
  features_ = chosen->features;

  std::vector<KernelTable> tables = plain_tables();
  std::ranges::copy(chosen->tables(), std::back_inserter(tables));
  std::ranges::copy(extra, std::back_inserter(tables));
  std::size_t count = 0;
  for (const KernelTable& table : tables) count += table.size;
  slots_.resize(2 * count + 1);
  for (const KernelTable& table : tables) {
    for (const KernelEntry& entry : std::span(table.entries, table.size)) {
      slots_[slot_of(entry.name)] = &entry;
    }
  }
}

// Where the kernel of this name is, or would go.
std::size_t KernelSet::slot_of(std::string_view name) const {
  constexpr std::size_t kHashFactor = 131;
  std::size_t hash = 0;
  for (const char c : name) hash = c == ' ' ? hash : hash * kHashFactor + c;
  for (;; ++hash) {
    const std::size_t slot = hash % slots_.size();
    if (!slots_[slot] || same_but_for_spaces(slots_[slot]->name, name)) return slot;
  }
}

const KernelSet& KernelSet::portable() {
  static const KernelSet kernels;
  return kernels;
}

const Kernel* KernelSet::find(std::string_view name) const {
  const KernelEntry* entry = slots_[slot_of(name)];
  return entry ? described(entry) : nullptr;
}

}  // namespace nnc
