#include "diagnose/waits/thread_activity.h"

#include <format>
#include <utility>

#include "text/join.h"

namespace whofreed::diagnose {
namespace {

std::string format_descriptor(const WaitReason& reason) {
  switch (reason.descriptor_type) {
    case DescriptorType::kStandardInput:
      return "standard input";
    case DescriptorType::kPipe:
      return "a pipe";
    case DescriptorType::kSocket:
      return "a socket";
    case DescriptorType::kOther:
      return std::format("descriptor {}", reason.number);
  }
  std::unreachable();
}

std::string format_owners(const ThreadActivity& activity, std::string_view separator) {
  const auto get_label = [](const std::optional<Thread>& owner) {
    return owner ? owner->label : "it itself";
  };
  return join_strings(activity.owners | std::views::transform(get_label), separator);
}

// `pronoun` and `verb` form the relative clause that links `object` to its owners.
std::string format_object_wait(const ThreadActivity& activity, std::string_view object,
                               std::string_view pronoun = " that", std::string_view verb = "holds") {
  if (activity.is_orphaned)
    return std::format("waits for {} that was acquired by a thread that no longer exists", object);
  if (activity.owners.empty()) return std::format("waits for {}", object);
  return std::format("waits for {}{} {} {}", object, pronoun, format_owners(activity, ", like "),
                     activity.is_owner_confirmed ? verb : "acquired last");
}

}  // namespace

std::string format_wait(const ThreadActivity& activity) {
  using enum WaitType;
  switch (activity.reason.type) {
    case kUnknown:
      return {};
    case kRunning:
      return "is running";
    case kStopped:
      return "is stopped";
    case kDiskIo:
      return "waits for disk I/O";
    case kSleep:
      return "sleeps";
    case kRead:
      return "waits for input from " + format_descriptor(activity.reason);
    case kWrite:
      return "waits for buffer space to write to " + format_descriptor(activity.reason);
    case kPoll:
      return "waits for input";
    case kConnection:
      return "waits for a connection";
    case kChildProcess:
      return "waits for a child process";
    case kSignal:
      return "waits for a signal";
    case kFileLock:
      return "waits for a file lock";
    case kOtherSystemCall:
      return std::format("is in system call {}", activity.reason.number);
    case kGil:
      return format_object_wait(activity, "the GIL", ", which");
    case kJoin:
      return std::format("waits for {} to exit", format_owners(activity, " and "));
    case kNotification:
      return "waits for a signal from another thread";
    case kSemaphore:
      return "waits for a semaphore";
    case kQueue:
      return "waits for an item from a queue";
    case kOtherLock:
      return format_object_wait(activity, "a lock");
    case kMutex:
      return format_object_wait(activity, "a mutex");
    case kLoaderLock:
      return format_object_wait(activity, "the loader's lock", ", which");
    case kStdioLock:
      return format_object_wait(activity, "the lock of a stdio stream", ", which");
    case kRwlockWriter:
      return format_object_wait(activity, "a read-write lock");
    case kRwlockReaders:
      return format_object_wait(activity, "a read-write lock", " that", "holds for reading");
    case kStaticInitializer:
      return format_object_wait(activity, "a static initializer", " that", "is running");
    case kCallOnce:
      return format_object_wait(activity, "a call_once", " that", "is running");
    case kPythonLock:
      return format_object_wait(activity, "a Python lock");
    case kPythonRlock:
      return format_object_wait(activity, "a Python RLock");
  }
  std::unreachable();
}

std::string format_activity(const ThreadActivity& activity) {
  std::string text = format_wait(activity);
  if (activity.holds_gil)
    text = activity.reason.type == WaitType::kUnknown ? "holds the GIL" : "holds the GIL and " + text;
  return activity.is_collecting ? text + ", during a garbage collection" : text;
}

}  // namespace whofreed::diagnose
