// An earlier event that explains a finding: a fork, or the loading of a second copy of a library.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "finding/finding.h"

namespace whofreed::diagnose {

struct ForkCause {
  Event fork_event;
  Thread lost_thread;                   // was running in the parent, and does not exist in the child
  std::optional<Event> creation_event;  // of `lost_thread`
  bool is_proven = false;               // otherwise, only the code that started `lost_thread` is involved
};

struct ConflictingFile {
  std::string path;
  bool is_loaded = true;
  std::string importer_path;        // of the module that loaded it as a dependency, if any
  std::optional<Event> load_event;  // unset if it was loaded at start-up, or without an agent
};

struct LibraryConflict {
  enum class Evidence : uint8_t {
    kDuplicate,       // the failing code has a second copy, which may be harmless
    kMisboundCall,    // `caller_path` called `symbol` in `first`, but was linked against `second`
    kShadowedFile,    // likewise, and `second` was never loaded, because `first` has its SONAME
    kSharedVariable,  // `second` defines the variable `symbol`, but uses that of `first`
    kForeignData,     // code of `first` used or freed data of `second`
    kRejectedCopy,    // `second` aborted while it initialized, after `first` had been loaded
  };

  Evidence evidence = Evidence::kDuplicate;
  ConflictingFile first;
  ConflictingFile second;
  std::string symbol;  // demangled
  std::string caller_path;
  bool is_proven = false;
};

struct Cause {
  std::optional<ForkCause> fork;
  std::optional<LibraryConflict> conflict;

  [[nodiscard]] bool is_known() const { return fork || conflict; }
};

// Returns the sentences that state `cause`.
std::vector<std::string> describe_cause(const Cause& cause);

// Adds the events, remarks and remedy of `cause` to `finding`. A proven conflict also changes its kind.
void add_cause(const Cause& cause, Finding& finding);

}  // namespace whofreed::diagnose
