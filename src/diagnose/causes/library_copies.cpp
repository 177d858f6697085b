#include "diagnose/causes/library_copies.h"

#include <algorithm>
#include <ranges>

#include "runtimes/runtime_modules.h"
#include "text/prefix.h"

namespace whofreed::diagnose {
namespace {

using target::LinkedModule;
using target::LinkTables;
using target::SymbolDefinition;

// Inline functions and templates are weak, and unrelated modules share them.
bool identifies_library(const SymbolDefinition& symbol) {
  return symbol.is_function && symbol.binding == STB_GLOBAL && !is_standard_symbol(symbol.name);
}

size_t count_library_functions(LinkTables& tables) {
  return std::ranges::count_if(tables.get_exports() | std::views::values, identifies_library);
}

size_t count_shared_functions(LinkTables& left, LinkTables& right) {
  const bool is_left_smaller = left.get_exports().size() < right.get_exports().size();
  LinkTables& larger = is_left_smaller ? right : left;
  return std::ranges::count_if((is_left_smaller ? left : right).get_exports() | std::views::values,
                               [&](const SymbolDefinition& symbol) {
                                 return identifies_library(symbol) &&
                                        larger.find_export(symbol.name) != nullptr;
                               });
}

bool have_same_interface(LinkTables& left, LinkTables& right) {
  const size_t shared_count = count_shared_functions(left, right);
  return shared_count != 0 &&
         2 * shared_count >= std::max(count_library_functions(left), count_library_functions(right));
}

arch::CodeSummary summarize_function(const LinkTables& tables, const SymbolDefinition& function,
                                     uint64_t load_bias = 0) {
  return arch::summarize_code(tables.get_code(function), load_bias + function.address);
}

}  // namespace

const StackSegment* find_library_segment(std::span<const StackSegment> segments) {
  const auto segment = std::ranges::find_if(segments, [](const StackSegment& candidate) {
    return !starts_with_any(candidate.module->get_file_name(), {"libstdc++", "libc++"});
  });
  return segment == segments.end() || runtimes::is_runtime_module(segment->module->get_file_name())
             ? nullptr
             : &*segment;
}

bool is_standard_symbol(std::string_view name) {
  return starts_with_any(name, {"_ZSt",
                                "_ZNS",
                                "_ZNKS",
                                "_ZZNS",
                                "_ZZNKS",
                                "_ZGVNS",
                                "_ZN9__gnu_",
                                "_ZNK9__gnu_",
                                "_ZN10__cxxabiv1",
                                "_ZNK10__cxxabiv1",
                                "_ZGTt",
                                "_ZTv",
                                "_ZTh",
                                "_Zn",
                                "_Zd",
                                "__cxa_",
                                "__gxx_",
                                "_Unwind_",
                                "__dynamic_cast",
                                "__once_proxy"});
}

bool is_c_library(const LinkedModule& module) {
  return module.is_dynamic_loader() ||
         starts_with_any(module.get_file_name(),
                         {"libc.so", "libc-2.", "libm.so", "libm-2.", "libpthread", "libgcc_s"});
}

bool are_related_modules(LinkedModule& left, LinkedModule& right) {
  const auto depends_on = [](LinkedModule& module, LinkedModule& dependency) {
    return std::ranges::contains(target::list_link_scope(module), &dependency);
  };
  return target::is_in_same_package(left.path, right.path) || depends_on(left, right) ||
         depends_on(right, left);
}

bool has_library_copy(const StackSegment& segment, LinkedModule& other) {
  LinkedModule& module = *segment.module;
  if (runtimes::is_runtime_module(module.get_file_name()) ||
      runtimes::is_runtime_module(other.get_file_name()) ||
      count_shared_functions(module.tables, other.tables) == 0 || are_related_modules(module, other))
    return false;
  const auto is_in_shared_function = [&](uint64_t pc) {
    const SymbolDefinition* function = module.find_symbol(pc);
    return function != nullptr && identifies_library(*function) &&
           other.tables.find_export(function->name) != nullptr;
  };
  return have_same_interface(module.tables, other.tables) ||
         std::ranges::any_of(segment.pcs, is_in_shared_function);
}

bool is_intended_override(const target::ModuleGraph& graph, LinkedModule& provider, LinkedModule& definer) {
  return is_c_library(definer) || provider.path.ends_with(runtimes::kAgentFileName) ||
         target::is_in_same_package(provider.path, definer.path) ||
         ((graph.is_preloaded(provider) || are_related_modules(provider, definer)) &&
          !have_same_interface(provider.tables, definer.tables));
}

bool has_different_code(const StackSegment& segment, LinkTables& other) {
  const LinkTables& tables = segment.module->tables;
  return !tables.has_same_code(other) && std::ranges::any_of(segment.pcs, [&](uint64_t pc) {
    const SymbolDefinition* function = segment.module->find_symbol(pc);
    const SymbolDefinition* other_function =
        function == nullptr ? nullptr : other.find_by_name(function->name);
    return other_function == nullptr || summarize_function(tables, *function).normalized_bytes !=
                                            summarize_function(other, *other_function).normalized_bytes;
  });
}

arch::CodeSummary summarize_function_at(LinkedModule& module, uint64_t pc) {
  const SymbolDefinition* function = module.find_symbol(pc);
  return function == nullptr || !function->is_function
             ? arch::CodeSummary{}
             : summarize_function(module.tables, *function, module.load_bias);
}

std::vector<uint64_t> list_referenced_addresses(const StackSegment& segment) {
  std::vector<uint64_t> addresses;
  for (const uint64_t pc : segment.pcs)
    addresses.append_range(summarize_function_at(*segment.module, pc).referenced_addresses);
  return addresses;
}

}  // namespace whofreed::diagnose
