// Compares modules that define the same symbols.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "arch/code_summary.h"
#include "target/module_graph.h"

namespace whofreed::diagnose {

// Consecutive frames of one module.
struct StackSegment {
  target::LinkedModule* module = nullptr;
  std::vector<uint64_t> pcs;  // innermost first
};

// Returns the innermost of `segments` outside the C++ library, or null if that belongs to a runtime.
const StackSegment* find_library_segment(std::span<const StackSegment> segments);

// Matches the mangled names of the C++ standard library and its ABI, which most C++ modules partly define.
bool is_standard_symbol(std::string_view name);

bool is_c_library(const target::LinkedModule& module);

// Returns whether both modules are meant to work together: one depends on the other, or they are in the same
// package.
bool are_related_modules(target::LinkedModule& left, target::LinkedModule& right);

// Returns whether `other` is an unrelated module with a second copy of the library that `segment` executes.
// That library may be linked statically into either module.
bool has_library_copy(const StackSegment& segment, target::LinkedModule& other);

// Returns whether `provider` replaces symbols of `definer` on purpose, as a preloaded wrapper does, or a
// program that overrides a hook of its library.
bool is_intended_override(const target::ModuleGraph& graph, target::LinkedModule& provider,
                          target::LinkedModule& definer);

// Returns false if every function of `segment` is known to have the same machine code in `other`.
bool has_different_code(const StackSegment& segment, target::LinkTables& other);

// Returns an empty summary if no symbol covers `pc`.
arch::CodeSummary summarize_function_at(target::LinkedModule& module, uint64_t pc);

// Returns the addresses that the functions of `segment` refer to.
std::vector<uint64_t> list_referenced_addresses(const StackSegment& segment);

}  // namespace whofreed::diagnose
