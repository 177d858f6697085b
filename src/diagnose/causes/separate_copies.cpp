#include <algorithm>

#include "diagnose/causes/conflict_rules.h"

namespace whofreed::diagnose {
namespace {

using target::LinkedModule;

// A library frees whatever is not its own sentinel, such as its empty string, and so frees the other copy's.
std::optional<LibraryConflict> find_foreign_sentinel(const ConflictContext& context, uint64_t freed_address) {
  LinkedModule* owner = context.graph.find_module(freed_address);
  const target::SymbolDefinition* variable = owner == nullptr ? nullptr : owner->find_symbol(freed_address);
  for (const StackSegment* segment : {context.segments.data(), context.find_failing_segment()}) {
    if (owner == nullptr || segment == nullptr || segment->module == owner) continue;
    const bool defines_same_variable = variable != nullptr &&
                                       segment->module->tables.find_by_name(variable->name) != nullptr &&
                                       !std::ranges::contains(context.graph.read_bindings(*segment->module),
                                                              variable->name, &target::SymbolBinding::name);
    if (defines_same_variable || has_library_copy(*segment, *owner))
      return context.make_conflict(LibraryConflict::Evidence::kForeignData, *segment->module, *owner);
  }
  return std::nullopt;
}

// An OpenMP runtime initializes on first use, and then registers itself in order to detect a second one.
bool is_initializing(const ConflictContext& context, const StackSegment& segment, const LinkedModule& copy) {
  const size_t caller_index = &segment - context.segments.data() + 1;
  const bool is_in_constructor =
      caller_index < context.segments.size() && context.segments[caller_index].module->is_dynamic_loader();
  return (is_in_constructor && copy.load_index < segment.module->load_index) ||
         std::ranges::any_of(segment.pcs, [&](uint64_t pc) {
           const target::SymbolDefinition* function = segment.module->find_symbol(pc);
           return function != nullptr && function->name.contains("register_library");
         });
}

}  // namespace

std::optional<LibraryConflict> find_foreign_data(const ConflictContext& context) {
  const Symptom& symptom = context.symptom;
  if (context.segments.empty() || symptom.type == Symptom::kFreedBlockAccess) return std::nullopt;
  if (symptom.type == Symptom::kBadFree && !symptom.block)
    return find_foreign_sentinel(context, symptom.pointers.front());
  const StackSegment* segment = context.find_failing_segment();
  if (segment == nullptr) return std::nullopt;
  for (const target::Block& block : context.list_used_blocks(symptom.pointers)) {
    const std::vector<StackSegment> allocation_segments = context.split_allocation_stack(block);
    const StackSegment* allocator = find_library_segment(allocation_segments);
    // A call that is bound to the other copy allocates there on behalf of this one.
    if (allocator != nullptr &&
        !std::ranges::contains(allocation_segments, segment->module, &StackSegment::module) &&
        has_library_copy(*segment, *allocator->module) && has_library_copy(*allocator, *segment->module)) {
      LibraryConflict conflict = context.make_conflict(LibraryConflict::Evidence::kForeignData,
                                                       *segment->module, *allocator->module);
      // A register that points to the block does not show that the block caused a null access or an abort.
      // Plugins share an entry point, and pass each other data through it on purpose.
      const target::SymbolDefinition* entry = segment->module->find_symbol(segment->pcs.back());
      const target::SymbolDefinition* allocator_entry = allocator->module->find_symbol(allocator->pcs.back());
      conflict.is_proven =
          symptom.type != Symptom::kNullAccess && symptom.type != Symptom::kAbort &&
          (entry == nullptr || allocator_entry == nullptr || entry->name != allocator_entry->name);
      return conflict;
    }
  }
  return std::nullopt;
}

std::optional<LibraryConflict> find_second_copy(const ConflictContext& context) {
  const StackSegment* segment = context.find_failing_segment();
  const Symptom::Type type = context.symptom.type;
  // The idle workers of a duplicated thread pool wait in every process.
  if (segment == nullptr || type == Symptom::kWait || type == Symptom::kFreedBlockAccess) return std::nullopt;
  for (LinkedModule& other : context.graph.get_modules()) {
    if (!has_library_copy(*segment, other)) continue;
    if (type == Symptom::kAbort && is_initializing(context, *segment, other))
      return context.make_conflict(LibraryConflict::Evidence::kRejectedCopy, other, *segment->module);
    LibraryConflict conflict =
        context.make_conflict(LibraryConflict::Evidence::kDuplicate, *segment->module, other);
    conflict.is_proven = false;
    return conflict;
  }
  return std::nullopt;
}

}  // namespace whofreed::diagnose
