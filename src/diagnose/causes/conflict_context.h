// The input of the rules that detect a library conflict: a failing thread, and the modules of its process.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "diagnose/causes/cause.h"
#include "diagnose/causes/library_copies.h"

namespace whofreed::diagnose {

struct Symptom {
  enum Type : uint8_t {
    kInvalidAccess,
    kNullAccess,
    kAbort,
    kBadFree,
    kLiveBlockAccess,  // out of bounds, or to an uninitialized pointer
    kFreedBlockAccess,
    kWait,
  };

  Type type = kInvalidAccess;
  std::vector<target::UnwoundFrame> frames;
  std::vector<uint64_t> pointers;  // the freed address, or else the values of the registers
  std::optional<target::Block> block;
  bool is_in_exit_handler = false;
};

class ConflictContext {
 public:
  ConflictContext(target::Process& target_process, target::ModuleGraph& module_graph,
                  const Symptom& thread_symptom);

  // Returns the segments of the stack that allocated `block`.
  [[nodiscard]] std::vector<StackSegment> split_allocation_stack(const target::Block& block) const;
  // Returns the symptom's pointers, and the words in the frames of `segment`. Some of those words are stale.
  [[nodiscard]] std::vector<uint64_t> list_reachable_words(const StackSegment& segment) const;
  // Returns the symptom's block, and the live blocks that `pointers` point into, one per allocation stack.
  [[nodiscard]] std::vector<target::Block> list_used_blocks(std::span<const uint64_t> pointers) const;
  [[nodiscard]] const StackSegment* find_failing_segment() const { return find_library_segment(segments); }
  [[nodiscard]] bool is_writable(uint64_t address) const;

  [[nodiscard]] ConflictingFile describe_module(const target::LinkedModule& module) const;
  // The result is marked as proven.
  [[nodiscard]] LibraryConflict make_conflict(LibraryConflict::Evidence evidence,
                                              const target::LinkedModule& first,
                                              const target::LinkedModule& second,
                                              std::string_view symbol = {}) const;

  target::Process& process;
  target::ModuleGraph& graph;
  const Symptom& symptom;
  // Innermost first, without the C library's frames and the exception handling at the top.
  std::vector<StackSegment> segments;

 private:
  [[nodiscard]] std::vector<StackSegment> split_stack(std::span<const target::UnwoundFrame> frames) const;
};

}  // namespace whofreed::diagnose
