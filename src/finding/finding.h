// The data model of a report. It is self-contained: rendering it needs no live process and no other file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "finding/thread.h"
#include "runtimes/registry.h"

namespace whofreed {

enum class Kind : uint8_t {
  kUseAfterFree,
  kDoubleFree,
  kInvalidFree,
  kUninitializedUse,
  kUseAfterReturn,
  kOverRelease,
  kTraverseMismatch,
  kMissingGil,
  kUseAfterShutdown,
  kDeadlock,
  kHang,
  kOutOfMemory,
  kCrash,
  kHeapOverflow,
  kLeak,
  kLibraryConflict
};
enum class Severity : uint8_t { kError, kNote };
enum class Role : uint8_t { kUsed, kFreed, kAllocated, kRefcount, kCulprit, kBlocked, kReused };
enum class Origin : uint8_t { kRuntime, kLibrary, kUser };
enum class Mode : uint8_t { kRun, kExact, kHunt, kInspect, kMerged };

std::string_view get_enum_name(Kind kind);
std::string_view get_enum_name(Severity severity);
std::string_view get_enum_name(Role role);
std::string_view get_enum_name(Language language);
std::string_view get_enum_name(Origin origin);
std::string_view get_enum_name(Mode mode);

template <class Enum>
std::optional<Enum> parse_enum(std::string_view name) {
  // Terminates because get_enum_name returns an empty name for the value after the last enumerator.
  for (uint8_t value = 0; !get_enum_name(static_cast<Enum>(value)).empty(); ++value) {
    if (get_enum_name(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  return std::nullopt;
}

struct Frame {
  Language language = Language::kNative;
  Origin origin = Origin::kLibrary;
  std::string function;  // empty if no symbol covers the address
  std::string module;
  uint64_t offset = 0;  // module-relative address, as addr2line expects
  std::string file;
  int line = 0;
  std::string source;  // text of the source line; user code only
  bool inlined = false;
  bool after_gap = false;               // frames between this frame and the previous one were not recorded
  std::string handle;                   // the contract handle type that this function creates or releases
  bool has_embedded_line_info = false;  // `line` needs no separate debug file; not serialized

  bool operator==(const Frame&) const = default;
};

struct Event {
  Role role = Role::kUsed;
  Thread thread;
  std::string detail;  // for display only: the operation, where `role` alone does not identify it
  bool truncated = false;
  std::vector<Frame> frames;        // innermost first
  std::optional<Thread> waits_for;  // kBlocked only: the next thread of a deadlock
  int thread_id = 0;                // kBlocked only: the kernel thread id

  std::optional<int> count;  // kRefcount only: the reference count after the change
  std::string label;         // kFreed only: the label that was active at the free

  std::string stream;        // the GPU stream that the work was queued on
  bool before_free = false;  // kUsed only: the work was queued or captured before the free
};

struct MemorySample {
  double seconds = 0;
  uint64_t bytes = 0;
};

struct Finding {
  Kind kind = Kind::kCrash;
  Severity severity = Severity::kError;
  std::string summary;
  std::string fingerprint;
  std::vector<Event> events;
  std::vector<std::string> remarks;
  std::string remedy;
  std::optional<uint64_t> block_size;
  std::optional<std::string> object_type;
  std::string program;
  int process = 0;
  uint64_t count = 1;
  bool partial = false;              // a run with --exact may add missing events
  std::optional<std::string> watch;  // identifies the allocation site for --watch
  std::vector<MemorySample> growth;
  std::optional<uint64_t> own_bytes;  // kOutOfMemory only: whofreed's memory overhead
  std::vector<std::string> labels;    // the labels that were active at each occurrence
  uint64_t reports = 1;               // number of merged reports that contained this finding
  std::string suppressed_by;
  std::optional<Kind> symptom;  // kLibraryConflict only: the error that it caused; not serialized

  [[nodiscard]] Kind get_symptom() const { return symptom.value_or(kind); }
  [[nodiscard]] const Event* find_event(Role role) const;
  // Returns false if `label` is empty or present, or if there are too many.
  bool add_label(const std::string& label);
};

// The exit code for a failure of whofreed itself, as opposed to a failure of the command.
inline constexpr int kInternalErrorExitCode = 125;

struct Outcome {
  std::optional<int> exit_code;
  std::optional<int> signal;
  bool timed_out = false;
  bool halted = false;
  bool running = false;
};

struct Coverage {
  size_t processes = 0;
  std::vector<std::string> unwatched;
  uint64_t allocations = 0;
  uint64_t guarded_allocations = 0;
};

struct Report {
  Mode mode = Mode::kRun;
  Outcome outcome;
  Coverage coverage;
  std::vector<Finding> findings;
  std::vector<std::string> state;  // `state` and `threads` are set only by `inspect`
  std::vector<Event> threads;
  std::vector<Finding> suppressed;
  std::vector<std::string> unused_suppressions;

  [[nodiscard]] size_t count_findings(Severity severity) const;
};

}  // namespace whofreed
