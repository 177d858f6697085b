#include "diagnose/causes/cause.h"

#include <algorithm>
#include <filesystem>
#include <format>
#include <utility>

#include "finding/frame_search.h"
#include "finding/site_format.h"
#include "target/module_graph.h"

namespace whofreed::diagnose {
namespace {

using Evidence = LibraryConflict::Evidence;

// The function on top of such a stack is always fork or the dynamic loader, so the user's line is preferred.
std::string format_calling_line(const Event& event) {
  const Frame* user_frame = find_innermost_user_frame(event);
  const std::string location = user_frame == nullptr ? "" : format_source_location(*user_frame);
  return location.empty() ? describe_site(event) : location;
}

// Omits the innermost frames of the runtimes, since `detail` says what they did.
void append_cause_event(Event event, std::string detail, Finding& finding) {
  const auto caller =
      std::ranges::find_if(event.frames, [](const Frame& frame) { return frame.origin != Origin::kRuntime; });
  if (caller != event.frames.end()) event.frames.erase(event.frames.begin(), caller);
  event.detail = std::move(detail);
  finding.events.push_back(std::move(event));
}

std::string describe_fork(const ForkCause& fork) {
  return std::format("{} did not survive the fork at {}", fork.lost_thread.label,
                     format_calling_line(fork.fork_event));
}

std::string describe_lost_thread(const ForkCause& fork) {
  const std::string start_clause =
      fork.creation_event
          ? std::format(" It had been started at {}.", format_calling_line(*fork.creation_event))
          : "";
  return fork.is_proven ? std::format("Only the forking thread exists in a child process, so {}.{}",
                                      describe_fork(fork), start_clause)
                        : std::format("Hint: {}, and the code that started it may still depend on it.{}",
                                      describe_fork(fork), start_clause);
}

void add_fork(const ForkCause& fork, Finding& finding) {
  finding.summary += std::format("; {}{}", fork.is_proven ? "" : "possibly because ", describe_fork(fork));
  append_cause_event(fork.fork_event, fork.is_proven ? "forked the process" : "a hint: forked the process",
                     finding);
  if (fork.creation_event)
    append_cause_event(*fork.creation_event, "started " + fork.lost_thread.label, finding);
  finding.remedy =
      "Fork before the library starts its threads, or start the child by spawning, as with "
      "multiprocessing.get_context(\"spawn\"). Otherwise, create the objects that own threads in the child, "
      "and neither use nor destroy the inherited ones.";
}

// Returns `path` from its package's directory, or else from its parent directory.
std::string format_module_name(const std::string& path) {
  if (const std::string_view relative_path = target::get_package_relative_path(path); !relative_path.empty())
    return std::string(relative_path);
  const std::filesystem::path file(path);
  return file.parent_path().filename() / file.filename();
}

std::string describe_loading(const ConflictingFile& file) {
  std::string text =
      target::get_package_relative_path(file.path).empty() ? file.path : format_module_name(file.path);
  if (!file.is_loaded) return text + " was never loaded.";
  text += " was loaded";
  if (file.load_event) {
    text += " at " + format_calling_line(*file.load_event);
    if (const Frame* frame = find_innermost_user_frame(*file.load_event);
        frame != nullptr && !frame->source.empty())
      text += std::format(" (`{}`)", frame->source);
  }
  if (!file.importer_path.empty())
    return std::format("{} as a dependency of {}.", text, format_module_name(file.importer_path));
  return text + (file.load_event ? "." : " directly.");
}

std::string describe_evidence(const LibraryConflict& conflict) {
  const std::string first = format_module_name(conflict.first.path);
  const std::string second = format_module_name(conflict.second.path);
  const std::string caller = format_module_name(conflict.caller_path);
  switch (conflict.evidence) {
    case Evidence::kDuplicate:
      return std::format("{} and {} are both loaded, and contain the same library.", first, second);
    case Evidence::kMisboundCall:
      return std::format("The call of {} from {} is bound to the definition in {}, instead of {}.",
                         conflict.symbol, caller, first,
                         caller == second ? "its own" : "the one in " + second);
    case Evidence::kShadowedFile:
      return std::format(
          "{} called {} in {}, which the loader used instead of its own {} because both have the same "
          "SONAME.",
          caller, conflict.symbol, first, second);
    case Evidence::kSharedVariable:
      return std::format("The variable {} of {} is bound to the one in {}, so both files' code uses it.",
                         conflict.symbol, second, first);
    case Evidence::kForeignData:
      return std::format("The copy of the library in {} received data that belongs to the copy in {}.", first,
                         second);
    case Evidence::kRejectedCopy:
      return std::format("{} aborted during its initialization, with the same library already loaded as {}.",
                         second, first);
  }
  std::unreachable();
}

std::string_view get_conflict_remedy(Evidence evidence) {
  switch (evidence) {
    case Evidence::kMisboundCall:
    case Evidence::kSharedVariable:
      return "Install builds that use the same version of the library. To keep both, load neither with "
             "RTLD_GLOBAL, and hide a bundled copy's symbols with a version script or "
             "-Wl,--exclude-libs,ALL. "
             "Swapping the two imports often avoids the symptom.";
    case Evidence::kShadowedFile:
      return "Install builds that use the same version of the library, or give each bundled copy its own "
             "SONAME, as auditwheel does. Swapping the two imports often avoids the symptom.";
    case Evidence::kForeignData:
      return "Pass an object only to the copy of the library that created it, or install builds that share "
             "one copy.";
    default:
      return "Install builds that share one copy of the library, for instance from one distribution, or use "
             "the two packages in separate processes.";
  }
}

void add_proven_conflict(const LibraryConflict& conflict, Finding& finding) {
  finding.symptom = std::exchange(finding.kind, Kind::kLibraryConflict);
  finding.summary = std::format("{} conflicts with {}: {}", format_module_name(conflict.first.path),
                                format_module_name(conflict.second.path), finding.summary);
  for (const ConflictingFile* file : {&conflict.first, &conflict.second}) {
    if (file->load_event)
      append_cause_event(*file->load_event, "loaded " + format_module_name(file->path), finding);
  }
  finding.remedy = get_conflict_remedy(conflict.evidence);
  finding.partial = false;
}

}  // namespace

std::vector<std::string> describe_cause(const Cause& cause) {
  std::vector<std::string> sentences;
  if (cause.fork) sentences.push_back(describe_lost_thread(*cause.fork));
  if (const std::optional<LibraryConflict>& conflict = cause.conflict) {
    sentences.push_back(conflict->is_proven
                            ? describe_evidence(*conflict)
                            : std::format("Hint: {} That may be harmless.", describe_evidence(*conflict)));
    sentences.push_back(describe_loading(conflict->first));
    sentences.push_back(describe_loading(conflict->second));
  }
  return sentences;
}

void add_cause(const Cause& cause, Finding& finding) {
  finding.remarks.append_range(describe_cause(cause));
  if (cause.fork) add_fork(*cause.fork, finding);
  if (cause.conflict && cause.conflict->is_proven) add_proven_conflict(*cause.conflict, finding);
}

}  // namespace whofreed::diagnose
