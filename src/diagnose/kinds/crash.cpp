#include <csignal>
#include <filesystem>
#include <format>

#include "diagnose/diagnoses.h"
#include "diagnose/kinds/base_finding.h"
#include "diagnose/kinds/error_diagnoses.h"
#include "diagnose/kinds/event_format.h"
#include "finding/site_format.h"
#include "os/signals.h"

namespace whofreed::diagnose {
namespace {

// The faulting address can be this far from the stack pointer, because a large frame skips the guard page.
constexpr uint64_t kStackOverflowWindowBytes = 0x10000;

std::string describe_abort(const AbortInfo& abort_info) {
  switch (abort_info.reason) {
    case AbortInfo::kException:
      return abort_info.detail.empty() ? "threw an uncaught C++ exception"
                                       : std::format("threw an uncaught {}", abort_info.detail);
    case AbortInfo::kTerminate:
      return "called std::terminate";
    case AbortInfo::kRustPanic:
      return "panicked, and Rust could not unwind";
    case AbortInfo::kRustAllocationFailure:
      return "failed to allocate memory, and Rust aborted";
    case AbortInfo::kAssertion:
      return "failed an assertion";
    case AbortInfo::kPythonFatalError:
      return "raised a fatal Python error" + (abort_info.detail.empty() ? "" : ": " + abort_info.detail);
    default:
      return "aborted";
  }
}

bool is_stack_overflow(const protocol::Signal& signal) {
  return signal.number == SIGSEGV && signal.address != signal.registers.get_pc() &&
         signal.address - (signal.registers.get_sp() - arch::kPageSize) < kStackOverflowWindowBytes;
}

// Returns text such as `mapping of scan.tiff that job.py:10 had created`.
std::string describe_mapping(const ErrorDescription& error) {
  std::string path = error.mapping.value().path;
  if (path.ends_with(target::kDeletedSuffix)) path.resize(path.size() - target::kDeletedSuffix.size());
  return std::format(
      "mapping{}{}", path.starts_with('/') ? " of " + std::filesystem::path(path).filename().native() : "",
      error.allocation_event ? std::format(" that {} had created", describe_site(*error.allocation_event))
                             : "");
}

// Returns whether the protection of a live mapping, or the size of its file, caused `crash`.
bool is_denied_by_mapping(const ErrorDescription& error, const CrashError& crash) {
  return error.mapping && crash.access && crash.access->type != arch::MemoryAccess::kJump &&
         !is_stack_overflow(crash.signal) && (crash.signal.number == SIGBUS || !error.mapping->writable);
}

std::string describe_denied_access(const ErrorDescription& error, const CrashError& crash) {
  const arch::MemoryAccess& access = crash.access.value();
  if (crash.signal.number == SIGBUS)
    return std::format("{} past the end of the file in a {}",
                       access.type == arch::MemoryAccess::kWrite ? "wrote" : "read", describe_mapping(error));
  const bool is_readable = error.mapping.value().readable;
  const std::string_view verb = is_readable ? "wrote to" : get_access_verb(access);
  if (error.protection_event)
    return std::format("{} memory that {} had made {}", verb, describe_site(*error.protection_event),
                       is_readable ? "read-only" : "inaccessible");
  return std::format("{} {} {}", verb, is_readable ? "a read-only" : "an inaccessible",
                     describe_mapping(error));
}

std::string get_denied_access_remedy(const ErrorDescription& error, const CrashError& crash) {
  if (crash.signal.number == SIGBUS)
    return "The file is shorter than its mapping, or its file system is full or failing. Do not truncate or "
           "rewrite a file while it is mapped: write a new file and rename it.";
  if (error.mapping.value().readable)
    return "Copy the data before changing it, or map it as writable. If the code should not use this "
           "mapping, look for an out-of-range index or a dangling pointer.";
  return "Restore the protection before the access. If this is a guard page, look for an overflow of the "
         "memory next to it.";
}

std::string describe_memory_fault(const protocol::Signal& signal, const arch::MemoryAccess& access,
                                  bool is_mapped) {
  const bool is_jump = access.type == arch::MemoryAccess::kJump;
  if (signal.address < kNullAddressLimit) {
    if (is_jump) return "called a null pointer";
    return access.type == arch::MemoryAccess::kWrite ? "wrote through a null pointer"
                                                     : "read through a null pointer";
  }
  if (is_stack_overflow(signal)) return "overflowed the stack";
  std::string_view memory_description = is_mapped ? "protected memory" : "an unmapped address";
  if (is_jump && is_mapped) memory_description = "non-executable memory";
  if (signal.number == SIGBUS) memory_description = "a mapped page past the end of its file";
  return std::format("{} {}", get_access_verb(access), memory_description);
}

std::string describe_crash(const ErrorDescription& error, const CrashError& crash) {
  const protocol::Signal& signal = crash.signal;
  if (is_denied_by_mapping(error, crash)) return describe_denied_access(error, crash);
  if (crash.access) return describe_memory_fault(signal, *crash.access, error.mapping.has_value());
  if (error.abort_info.reason != AbortInfo::kUnknown || (signal.number == SIGABRT && signal.code == SI_TKILL))
    return describe_abort(error.abort_info);
  if (signal.code <= 0) return "was running when a fatal signal was sent to it";
  switch (signal.number) {
    case SIGFPE:
      return signal.code == FPE_INTDIV ? "divided by zero or overflowed a division"
                                       : "hit an arithmetic trap";
    case SIGILL:
      return "executed an illegal instruction";
    case SIGTRAP:
      return "hit a breakpoint";
    case SIGSYS:
      return "made a forbidden system call";
    default:
      return "used an invalid or misaligned address";
  }
}

}  // namespace

Finding diagnose_crash(const ErrorDescription& error, const CrashError& crash) {
  const protocol::Signal& signal = crash.signal;
  Finding finding = make_base_finding(Kind::kCrash, error);
  finding.summary = std::format("{} {} ({})", describe_site(error.use_event.value()),
                                describe_crash(error, crash), format_signal(signal.number));
  if (error.protection_event) finding.events.insert(finding.events.begin() + 1, *error.protection_event);
  if (is_denied_by_mapping(error, crash)) {
    finding.remedy = get_denied_access_remedy(error, crash);
  } else if (signal.code <= 0) {
    finding.remedy =
        "No use of a freed block was detected. The program's own message, if it printed one, is above.";
  } else if (is_stack_overflow(signal)) {
    finding.remedy =
        "Look for unbounded recursion or a very large local array, or give the thread a larger stack.";
    // The creation of the stack and its guard page is irrelevant.
    finding.events.resize(1);
  } else {
    finding.remedy =
        "No use of a freed block was detected. The invalid value may still have been read from one, which a "
        "run with --exact would show.";
  }
  return finding;
}

Finding diagnose_unreported_crash(int signal_number) {
  return {.kind = Kind::kCrash,
          .summary = std::format("the command was terminated by {}, at an unknown location",
                                 format_signal(signal_number)),
          .remedy =
              "The program is not instrumented, or it replaced the signal handler with a direct system "
              "call. Run it under a debugger to find the location."};
}

}  // namespace whofreed::diagnose
