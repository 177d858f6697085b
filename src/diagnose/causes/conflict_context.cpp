#include "diagnose/causes/conflict_context.h"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <set>

#include "arch/instruction.h"
#include "runtimes/runtime_modules.h"
#include "target/demangle.h"
#include "target/event_builder.h"
#include "target/recorded_stacks.h"

namespace whofreed::diagnose {
namespace {

// The conflict is near the top of a stack, and each frame costs a search of a symbol table.
constexpr size_t kMaxConflictFrames = 48;

// Returns the frames below the function that threw an exception or called std::terminate.
std::span<const target::UnwoundFrame> skip_exception_frames(target::ModuleGraph& graph,
                                                            std::span<const target::UnwoundFrame> frames) {
  const auto throw_frames = std::ranges::find_last_if(frames, [&](const target::UnwoundFrame& frame) {
    target::LinkedModule* module = graph.find_module(frame.pc);
    const target::SymbolDefinition* function = module == nullptr ? nullptr : module->find_symbol(frame.pc);
    return function != nullptr && is_standard_symbol(function->name) &&
           (function->name.contains("throw") || function->name.contains("terminate"));
  });
  return throw_frames.empty() ? frames : frames.last(throw_frames.size() - 1);
}

}  // namespace

ConflictContext::ConflictContext(target::Process& target_process, target::ModuleGraph& module_graph,
                                 const Symptom& thread_symptom)
    : process(target_process), graph(module_graph), symptom(thread_symptom) {
  const auto frames = std::span(symptom.frames).first(std::min(symptom.frames.size(), kMaxConflictFrames));
  segments = split_stack(symptom.type == Symptom::kAbort ? skip_exception_frames(graph, frames) : frames);
}

std::vector<StackSegment> ConflictContext::split_stack(std::span<const target::UnwoundFrame> frames) const {
  std::vector<StackSegment> result;
  for (const target::UnwoundFrame& frame : frames) {
    target::LinkedModule* module = graph.find_module(frame.pc);
    if (module == nullptr && (!result.empty() || frame.jit_location.pc != 0)) break;
    if (module == nullptr || module->path.ends_with(runtimes::kAgentFileName) ||
        (result.empty() && is_c_library(*module)))
      continue;
    // A function that made a tail call has no frame, but the call instruction still names it.
    const uint64_t callee_address =
        frame.interrupted ? 0 : arch::find_direct_callee(process.get_heap().get_memory(), frame.pc + 1);
    if (target::LinkedModule* callee = graph.find_module(callee_address);
        callee != nullptr && callee != module && (result.empty() || callee != result.back().module) &&
        !is_c_library(*callee) && !runtimes::is_runtime_module(callee->get_file_name()))
      result.push_back({callee, {callee_address}});
    if (result.empty() || result.back().module != module) result.push_back({module});
    result.back().pcs.push_back(frame.pc);
  }
  return result;
}

std::vector<StackSegment> ConflictContext::split_allocation_stack(const target::Block& block) const {
  std::vector<target::UnwoundFrame> frames;
  for (const target::RawNativeFrame& frame :
       target::read_recorded_stack(process.get_heap(), block.allocation_site).native_frames) {
    std::error_code ignored;
    const auto module =
        std::ranges::find(graph.get_modules(), std::filesystem::canonical(frame.path, ignored).native(),
                          &target::LinkedModule::path);
    frames.push_back({.pc = module == graph.get_modules().end() ? 0 : module->load_bias + frame.offset});
  }
  return split_stack(frames);
}

std::vector<uint64_t> ConflictContext::list_reachable_words(const StackSegment& segment) const {
  constexpr uint64_t kMaxStackWords = 512;
  const auto first_frame = std::ranges::find(symptom.frames, segment.pcs.front(), &target::UnwoundFrame::pc);
  if (first_frame == symptom.frames.end()) return symptom.pointers;
  const uint64_t end_sp =
      std::ranges::next(first_frame, std::ssize(segment.pcs), std::prev(symptom.frames.end()))->sp;
  std::vector<uint64_t> words = process.get_heap().get_memory().read_array<uint64_t>(
      first_frame->sp, std::min((end_sp - first_frame->sp) / arch::kWordSize, kMaxStackWords));
  words.append_range(symptom.pointers);
  return words;
}

std::vector<target::Block> ConflictContext::list_used_blocks(std::span<const uint64_t> pointers) const {
  std::set<uint64_t> visited_stacks;
  std::vector<target::Block> blocks;
  if (symptom.block) blocks.push_back(*symptom.block);
  for (const uint64_t pointer : pointers) {
    const std::optional<target::Block> block = process.get_heap().find_block(pointer);
    if (block && !block->is_freed && block->range.contains(pointer) &&
        visited_stacks.insert(block->allocation_site.get_native_stack_id()).second)
      blocks.push_back(*block);
  }
  return blocks;
}

bool ConflictContext::is_writable(uint64_t address) const {
  const target::Mapping* mapping = process.get_mappings().find_mapping(address);
  return mapping != nullptr && mapping->writable;
}

// The agent cannot intercept dlopen, which depends on its caller. But the loader allocates each link_map with
// calloc, so that block's allocation stack is the stack of the load.
ConflictingFile ConflictContext::describe_module(const target::LinkedModule& module) const {
  ConflictingFile file{.path = module.path};
  if (const target::LinkedModule* importer = graph.find_importer(module)) file.importer_path = importer->path;
  if (const std::optional<target::Block> block = process.get_heap().find_block(module.link_map_address))
    file.load_event = target::make_recorded_event(process, Role::kAllocated, block->allocation_site);
  return file;
}

LibraryConflict ConflictContext::make_conflict(LibraryConflict::Evidence evidence,
                                               const target::LinkedModule& first,
                                               const target::LinkedModule& second,
                                               std::string_view symbol) const {
  return {.evidence = evidence,
          .first = describe_module(first),
          .second = describe_module(second),
          .symbol = target::demangle_symbol(symbol),
          .is_proven = true};
}

}  // namespace whofreed::diagnose
