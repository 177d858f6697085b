#include <algorithm>
#include <map>
#include <ranges>

#include "diagnose/causes/conflict_rules.h"

namespace whofreed::diagnose {
namespace {

using target::LinkedModule;
using target::SymbolDefinition;

// A writable variable that `definer` defines, although the loader bound its references to another module's.
struct SharedVariable {
  LinkedModule* definer;
  target::SymbolBinding binding;
  const SymbolDefinition* own_definition;
  const SymbolDefinition* bound_definition;

  [[nodiscard]] bool has_size_mismatch() const { return own_definition->size != bound_definition->size; }
  // A weak or unique variable, such as a static member of a template, is meant to be merged.
  [[nodiscard]] bool is_strong() const { return own_definition->binding == STB_GLOBAL; }
};

std::vector<SharedVariable> list_shared_variables(const ConflictContext& context, LinkedModule& definer) {
  std::vector<SharedVariable> variables;
  std::map<const LinkedModule*, bool> is_override_by_provider;
  for (const target::SymbolBinding& binding : context.graph.read_bindings(definer)) {
    if (!context.is_writable(binding.target_address)) continue;
    const SymbolDefinition* own_definition = definer.tables.find_export(binding.name);
    const SymbolDefinition* bound_definition =
        own_definition == nullptr ? nullptr : binding.provider->tables.find_export(binding.name);
    if (bound_definition == nullptr) continue;
    const auto [entry, is_new] = is_override_by_provider.try_emplace(binding.provider);
    if (is_new) entry->second = is_intended_override(context.graph, *binding.provider, definer);
    if (!entry->second) variables.push_back({&definer, binding, own_definition, bound_definition});
  }
  return variables;
}

LibraryConflict make_variable_conflict(const ConflictContext& context, const SharedVariable& variable) {
  return context.make_conflict(LibraryConflict::Evidence::kSharedVariable, *variable.binding.provider,
                               *variable.definer, variable.binding.name);
}

// Each module that defines a variable constructs and destroys it, so the one copy is destroyed twice.
std::optional<LibraryConflict> find_repeated_destruction(const ConflictContext& context,
                                                         const target::Block& block) {
  constexpr uint64_t kMaxVariableWords = 512;
  for (const StackSegment& segment : context.split_allocation_stack(block)) {
    for (const SharedVariable& variable : list_shared_variables(context, *segment.module)) {
      const auto words = context.process.get_heap().get_memory().read_array<uint64_t>(
          variable.binding.target_address,
          std::min(variable.own_definition->size / arch::kWordSize, kMaxVariableWords));
      if (variable.is_strong() &&
          std::ranges::any_of(words, [&](uint64_t word) { return block.range.contains(word); }))
        return make_variable_conflict(context, variable);
    }
  }
  return std::nullopt;
}

// The failing functions use a variable whose definition in the other module may be of another type.
std::optional<LibraryConflict> find_mismatched_variable(const ConflictContext& context,
                                                        const StackSegment& segment) {
  const std::vector<uint64_t> referenced_addresses = list_referenced_addresses(segment);
  for (const SharedVariable& variable : list_shared_variables(context, *segment.module)) {
    if (std::ranges::contains(referenced_addresses, variable.binding.slot_address) &&
        (variable.has_size_mismatch() ||
         (variable.is_strong() && has_different_code(segment, variable.binding.provider->tables))))
      return make_variable_conflict(context, variable);
  }
  return std::nullopt;
}

// Returns whether the registers, or the frames of the innermost segment, point to static data
// of `left` or `right`.
bool uses_static_data(const ConflictContext& context, const LinkedModule& left, const LinkedModule& right) {
  return std::ranges::any_of(context.list_reachable_words(context.segments.front()), [&](uint64_t word) {
    return (left.range.contains(word) || right.range.contains(word)) && context.is_writable(word);
  });
}

bool refers_to_any_variable(const StackSegment& segment, const std::vector<SharedVariable>& variables) {
  const std::vector<uint64_t> addresses = list_referenced_addresses(segment);
  return std::ranges::any_of(variables, [&](const SharedVariable& variable) {
    return std::ranges::contains(addresses, variable.binding.slot_address);
  });
}

// The loader merges the unique variables of two copies of a C++ library, even under RTLD_LOCAL, while their
// other state stays separate. With libstdc++, the locale then holds facets under each other's ids.
std::optional<LibraryConflict> find_partly_merged_copy(const ConflictContext& context) {
  const StackSegment& segment = context.segments.front();
  LinkedModule& module = *segment.module;
  const auto exported_pc = std::ranges::find_if(segment.pcs, [&](uint64_t pc) {
    const SymbolDefinition* function = module.find_symbol(pc);
    return function != nullptr && module.tables.find_export(function->name) != nullptr;
  });
  if (exported_pc == segment.pcs.end()) return std::nullopt;
  const std::string_view function_name = module.find_symbol(*exported_pc)->name;
  for (LinkedModule& other : context.graph.get_modules()) {
    if (&other == &module || other.tables.find_export(function_name) == nullptr ||
        module.tables.has_same_contents(other.tables))
      continue;
    std::vector<SharedVariable> variables = list_shared_variables(context, module);
    variables.append_range(list_shared_variables(context, other));
    const auto variable = std::ranges::find_if(variables, [&](const SharedVariable& candidate) {
      return candidate.binding.provider == (candidate.definer == &module ? &other : &module) &&
             (candidate.own_definition->binding == STB_GNU_UNIQUE || candidate.has_size_mismatch()) &&
             is_standard_symbol(candidate.binding.name) == is_standard_symbol(function_name);
    });
    if (variable == variables.end()) continue;
    LibraryConflict conflict = make_variable_conflict(context, *variable);
    // An abort leaves pointers to the C++ library's static data on any stack.
    conflict.is_proven = context.symptom.type == Symptom::kAbort ? refers_to_any_variable(segment, variables)
                                                                 : uses_static_data(context, module, other);
    return conflict;
  }
  return std::nullopt;
}

}  // namespace

std::optional<LibraryConflict> find_shared_variable(const ConflictContext& context) {
  const Symptom& symptom = context.symptom;
  if (symptom.is_in_exit_handler && symptom.block && symptom.block->is_freed) {
    if (auto conflict = find_repeated_destruction(context, *symptom.block)) return conflict;
  }
  if (symptom.type == Symptom::kFreedBlockAccess || context.segments.empty()) return std::nullopt;
  if (const StackSegment* segment = context.find_failing_segment()) {
    if (auto conflict = find_mismatched_variable(context, *segment)) return conflict;
  }
  return symptom.type == Symptom::kWait ? std::nullopt : find_partly_merged_copy(context);
}

}  // namespace whofreed::diagnose
