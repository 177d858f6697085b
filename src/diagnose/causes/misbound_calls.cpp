#include <algorithm>
#include <filesystem>
#include <ranges>

#include "arch/instruction.h"
#include "diagnose/causes/conflict_rules.h"
#include "runtimes/runtime_modules.h"
#include "target/demangle.h"
#include "text/prefix.h"

namespace whofreed::diagnose {
namespace {

using target::LinkedModule;
using target::SymbolBinding;

// Returns the files that the RUNPATH or RPATH of `module` offers for the dependency `file_name`.
std::vector<std::filesystem::path> list_bundled_files(const LinkedModule& module,
                                                      std::string_view file_name) {
  std::vector<std::filesystem::path> files;
  for (const int64_t tag : {DT_RUNPATH, DT_RPATH}) {
    for (const std::string_view search_path : module.tables.read_dynamic_strings(tag)) {
      for (const auto entry : search_path | std::views::split(':')) {
        std::string directory(std::from_range, entry);
        for (const std::string_view variable : {"$ORIGIN", "${ORIGIN}"}) {
          if (directory.starts_with(variable))
            directory.replace(0, variable.size(), std::filesystem::path(module.path).parent_path());
        }
        std::error_code error;
        std::filesystem::path file =
            std::filesystem::canonical(std::filesystem::path(directory) / file_name, error);
        if (!error && directory.starts_with('/')) files.push_back(std::move(file));
      }
    }
  }
  return files;
}

// A runtime library keeps its ABI for as long as it keeps its SONAME, so any copy of it will do.
std::optional<LibraryConflict> find_shadowed_file(const ConflictContext& context, const StackSegment& callee,
                                                  const LinkedModule& caller, const SymbolBinding& binding) {
  const auto sonames = callee.module->tables.read_dynamic_strings(DT_SONAME);
  if (sonames.empty() || runtimes::is_runtime_module(sonames.front()) ||
      !std::ranges::contains(caller.dependencies, callee.module) ||
      context.graph.find_importer(*callee.module) == &caller)
    return std::nullopt;
  const std::vector<std::filesystem::path> files = list_bundled_files(caller, sonames.front());
  if (files.empty() || files.front() == callee.module->path) return std::nullopt;
  target::LinkTables bundled_tables(files.front());
  return LibraryConflict{.evidence = LibraryConflict::Evidence::kShadowedFile,
                         .first = context.describe_module(*callee.module),
                         .second = {.path = files.front(), .is_loaded = false},
                         .symbol = target::demangle_symbol(binding.name),
                         .caller_path = caller.path,
                         .is_proven = has_different_code(callee, bundled_tables)};
}

// Identical code still fails if it keeps state, and `caller` has set up that state in the other copy.
bool has_split_state(const ConflictContext& context, const StackSegment& callee, const LinkedModule& caller,
                     const LinkedModule& definer) {
  return std::ranges::contains(context.graph.read_bindings(caller), &definer, &SymbolBinding::provider) &&
         std::ranges::any_of(list_referenced_addresses(callee),
                             [&](uint64_t address) { return context.is_writable(address); });
}

// `direct_target` is the address that the call instruction named, or 0.
std::optional<LibraryConflict> check_call(const ConflictContext& context, const StackSegment& callee,
                                          LinkedModule& caller, uint64_t direct_target,
                                          bool allow_standard_symbol) {
  const target::SymbolDefinition* entry = callee.module->find_symbol(callee.pcs.back());
  const std::vector<SymbolBinding>& bindings = context.graph.read_bindings(caller);
  const auto binding = std::ranges::find_if(bindings, [&](const SymbolBinding& candidate) {
    return candidate.provider == callee.module &&
           (candidate.target_address == direct_target ||
            (entry != nullptr && candidate.target_address == callee.module->load_bias + entry->address));
  });
  // Replacing operator new and operator delete is part of the language.
  if (binding == bindings.end() || starts_with_any(binding->name, {"_Zn", "_Zd"}) ||
      (is_standard_symbol(binding->name) && !allow_standard_symbol))
    return std::nullopt;
  const std::vector<LinkedModule*> scope = target::list_link_scope(caller);
  if (std::ranges::contains(scope, callee.module))
    return find_shadowed_file(context, callee, caller, *binding);
  const auto definer = std::ranges::find_if(
      scope, [&](LinkedModule* module) { return module->tables.find_export(binding->name) != nullptr; });
  if (definer == scope.end() || is_intended_override(context.graph, *callee.module, **definer))
    return std::nullopt;
  // A weak definition is a default that a strong one is meant to replace.
  const target::SymbolDefinition* bound_definition = callee.module->tables.find_export(binding->name);
  if ((*definer)->tables.find_export(binding->name)->binding == STB_WEAK && bound_definition != nullptr &&
      bound_definition->binding == STB_GLOBAL)
    return std::nullopt;
  LibraryConflict conflict = context.make_conflict(LibraryConflict::Evidence::kMisboundCall, *callee.module,
                                                   **definer, binding->name);
  conflict.caller_path = caller.path;
  conflict.is_proven =
      has_different_code(callee, (*definer)->tables) || has_split_state(context, callee, caller, **definer);
  return conflict;
}

// A function that made a tail call has no frame. A register through which it was called, as by a foreign
// function interface, may still hold its address.
std::vector<LinkedModule*> list_possible_callers(const ConflictContext& context, const StackSegment& caller,
                                                 uint64_t direct_target) {
  std::vector<LinkedModule*> callers{caller.module};
  if (direct_target != 0) return callers;
  for (const uint64_t address : context.symptom.pointers) {
    LinkedModule* module = context.graph.find_module(address);
    if (module == nullptr || is_c_library(*module) || std::ranges::contains(callers, module)) continue;
    const target::SymbolDefinition* function = module->find_symbol(address);
    if (function != nullptr && function->is_function && module->load_bias + function->address == address)
      callers.push_back(module);
  }
  return callers;
}

// Returns whether `function`, in another module, jumps through its PLT to `target_address`.
bool has_tail_call(const ConflictContext& context, const SymbolBinding& function, uint64_t target_address) {
  constexpr size_t kPltStubBytes = 16;
  const target::Memory& memory = context.process.get_heap().get_memory();
  return std::ranges::any_of(
      summarize_function_at(*function.provider, function.target_address).tail_call_targets,
      [&](uint64_t stub) {
        const auto slots =
            arch::summarize_code(memory.read_array<uint8_t>(stub, kPltStubBytes), stub).referenced_addresses;
        return !slots.empty() && memory.read<uint64_t>(slots.front()) == target_address;
      });
}

// If `caller` does not import the function in which `callee` was entered, it reached that function through
// one that made a tail call, and which may be misbound.
std::optional<LibraryConflict> check_tail_calls(const ConflictContext& context, const StackSegment& callee,
                                                LinkedModule& caller, bool allow_standard_symbol) {
  const target::SymbolDefinition* entry = callee.module->find_symbol(callee.pcs.back());
  const std::vector<SymbolBinding>& bindings = context.graph.read_bindings(caller);
  if (entry == nullptr || std::ranges::contains(bindings, entry->name, &SymbolBinding::name))
    return std::nullopt;
  const std::vector<LinkedModule*> scope = target::list_link_scope(caller);
  for (const SymbolBinding& binding : bindings) {
    if (std::ranges::contains(scope, binding.provider) ||
        runtimes::is_runtime_module(binding.provider->get_file_name()) ||
        !has_tail_call(context, binding, callee.module->load_bias + entry->address))
      continue;
    if (auto conflict = check_call(context, {binding.provider, {binding.target_address}}, caller,
                                   binding.target_address, allow_standard_symbol))
      return conflict;
  }
  return std::nullopt;
}

// Follows calls outward only while each callee is a dependency of its caller. Below a callback, such as the
// body of an OpenMP region, a misbound call is not responsible for the failure.
std::optional<LibraryConflict> check_call_chain(const ConflictContext& context,
                                                std::span<const StackSegment> segments,
                                                bool allow_standard_symbol) {
  for (const auto& [callee, caller] : segments | std::views::pairwise) {
    const uint64_t direct_target =
        arch::find_direct_callee(context.process.get_heap().get_memory(), caller.pcs.front() + 1);
    for (LinkedModule* module : list_possible_callers(context, caller, direct_target)) {
      if (auto conflict = check_call(context, callee, *module, direct_target, allow_standard_symbol))
        return conflict;
    }
    if (auto conflict = check_tail_calls(context, callee, *caller.module, allow_standard_symbol))
      return conflict;
    if (!std::ranges::contains(target::list_link_scope(*caller.module), callee.module)) break;
  }
  return std::nullopt;
}

// Returns a hint, because the failing function may not have used the result of that call.
std::optional<LibraryConflict> find_earlier_misbound_call(const ConflictContext& context,
                                                          const StackSegment& segment) {
  constexpr size_t kMaxCheckedCalls = 8;
  const uint64_t pc = segment.pcs.front();
  std::vector<uint64_t> return_addresses = summarize_function_at(*segment.module, pc).return_addresses;
  std::erase_if(return_addresses, [&](uint64_t address) { return address > pc; });
  for (const uint64_t return_address :
       return_addresses | std::views::reverse | std::views::take(kMaxCheckedCalls)) {
    const uint64_t callee_address =
        arch::find_direct_callee(context.process.get_heap().get_memory(), return_address);
    LinkedModule* callee = context.graph.find_module(callee_address);
    if (callee == nullptr || callee == segment.module || is_c_library(*callee)) continue;
    auto conflict = check_call(context, {callee, {callee_address}}, *segment.module, callee_address, false);
    if (!conflict) continue;
    conflict->is_proven = false;
    return conflict;
  }
  return std::nullopt;
}

}  // namespace

std::optional<LibraryConflict> find_misbound_call(const ConflictContext& context) {
  const Symptom::Type type = context.symptom.type;
  if (type == Symptom::kFreedBlockAccess) return std::nullopt;
  // Instantiations of a standard template are nearly always interchangeable, so they are suspected only of
  // what a layout mismatch causes.
  const bool allow_standard_symbol = type == Symptom::kInvalidAccess || type == Symptom::kBadFree;
  if (auto conflict = check_call_chain(context, context.segments, allow_standard_symbol)) return conflict;
  const StackSegment* failing_segment = context.find_failing_segment();
  if (failing_segment == nullptr) return std::nullopt;
  for (const target::Block& block :
       context.list_used_blocks(context.list_reachable_words(*failing_segment))) {
    auto conflict =
        check_call_chain(context, context.split_allocation_stack(block),
                         type == Symptom::kBadFree && block.slot.contains(context.symptom.pointers.front()));
    const std::string& failing_path = failing_segment->module->path;
    if (conflict && conflict->is_proven &&
        (conflict->caller_path == failing_path || conflict->second.path == failing_path))
      return conflict;
  }
  return find_earlier_misbound_call(context, *failing_segment);
}

}  // namespace whofreed::diagnose
