#include "agent/cpython/traverse_attribution.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "agent/base/signals.h"

namespace whofreed::agent::cpython::traverse_attribution {
namespace {

using arch::invoke_system_call;

constexpr std::array kBuiltinContainerTypes{
    "PyDict_Type",        "PyList_Type",           "PyTuple_Type",          "PySet_Type",
    "PyCell_Type",        "PyFunction_Type",       "PyMethod_Type",         "PyCFunction_Type",
    "PyType_Type",        "PyProperty_Type",       "PyMethodDescr_Type",    "PyDictProxy_Type",
    "PyListIter_Type",    "PyTupleIter_Type",      "PyDictIterKey_Type",    "PyDictKeys_Type",
    "PySlice_Type",       "PyTraceBack_Type",      "PyStaticMethod_Type",   "PyClassMethod_Type",
    "_PyWeakref_RefType", "_PyMethodWrapper_Type", "PyInstanceMethod_Type", "PySeqIter_Type"};
constexpr std::array kFrameOwnerTypes{"PyFrame_Type", "PyGen_Type", "PyCoro_Type", "PyAsyncGen_Type"};

// The interpreter's own tp_traverse functions.
struct TraverseFunctions {
  std::array<uintptr_t, kBuiltinContainerTypes.size()> containers{};
  std::array<uintptr_t, kFrameOwnerTypes.size()> frame_owners{};
  uintptr_t subtype = 0;
  uintptr_t module = 0;
};
constinit TraverseFunctions known_functions;

uintptr_t get_tp_traverse(uintptr_t type) {
  return get_object_reader().get_type_field(type, TypeField::kTraverse);
}

int64_t count_visits(Object referrer, Object object) {
  constexpr int64_t kMaxReferents = 50'000'000;
  int64_t visit_count = 0;
  int64_t referent_count = 0;
  traverse_object(referrer, [&](Object referent) {
    visit_count += referent == object ? 1 : 0;
    return ++referent_count < kMaxReferents;
  });
  return visit_count;
}

// Ordered by increasing likelihood that the referrer's tp_traverse is faulty.
enum class Ownership : uint8_t { kOwns, kUnknownInRuntime, kUnknown, kDoesNotOwn };

// The forked process must have no external side effects: after this, every system call but exit_group fails.
bool isolate_process() {
  std::array<sock_filter, 4> instructions{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                           BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 0, 1),
                                           BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
                                           BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM)}};
  const sock_fprog filter{instructions.size(), instructions.data()};
  process.is_supervised = false;
  for (const int signal_number : {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGALRM})
    restore_default_action(signal_number);
  change_signal_mask(SIG_SETMASK, ~to_signal_bit(SIGALRM));
  arch::set_alarm(1);
  return invoke_system_call(SYS_prctl, PR_SET_DUMPABLE, 0) == 0 &&
         invoke_system_call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         invoke_system_call(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

// When an owner is cleared, it releases one reference for each visit that it no longer makes. tp_clear would
// corrupt the program's state, so it runs in a forked process.
Ownership test_ownership_by_clearing(Object referrer, Object object) {
  const auto clear_function = reinterpret_cast<int (*)(Object)>(
      get_object_reader().get_type_field(get_object_reader().get_type(referrer), TypeField::kClear));
  const ScopedMmapArray<Ownership> shared_result(1, MAP_SHARED);
  if (clear_function == nullptr || shared_result.get_elements().empty()) return Ownership::kUnknown;
  Ownership& ownership = shared_result.get_elements().front() = Ownership::kUnknown;
  // With no exit signal and no fork handlers, the program cannot observe the child.
  const long child_pid = invoke_system_call(SYS_clone, 0, 0, 0, 0, 0);
  if (child_pid == 0 && isolate_process()) {
    const int64_t visit_count = count_visits(referrer, object);
    // No referent may be deallocated, or its own references would be released too.
    traverse_object(referrer, [](Object referent) { return (api::incref(referent), true); });
    const int64_t initial_refcount = get_object_reader().get_refcount(object);
    clear_function(referrer);
    const int64_t removed_visit_count = visit_count - count_visits(referrer, object);
    if (removed_visit_count > initial_refcount - get_object_reader().get_refcount(object)) {
      ownership = Ownership::kDoesNotOwn;
    } else if (removed_visit_count == visit_count) {
      ownership = Ownership::kOwns;
    }
  }
  if (child_pid == 0) invoke_system_call(SYS_exit_group, 0);
  while (child_pid > 0 && invoke_system_call(SYS_wait4, child_pid, nullptr, __WALL, nullptr) == -EINTR) {
  }
  return ownership;
}

Ownership determine_ownership(Object referrer, uintptr_t traverse_function, Object object) {
  // An object never owns its list of weak references, so it must not visit that list.
  const auto weak_list_offset = static_cast<int64_t>(
      get_object_reader().get_type_field(get_object_reader().get_type(referrer), TypeField::kWeakListOffset));
  if (weak_list_offset != 0 && arch::safe_load(referrer + weak_list_offset) == object)
    return Ownership::kDoesNotOwn;
  const Ownership ownership = test_ownership_by_clearing(referrer, object);
  return ownership == Ownership::kUnknown &&
                 process.state_header->python.module_range.contains(traverse_function)
             ? Ownership::kUnknownInRuntime
             : ownership;
}

}  // namespace

void initialize() {
  const auto find_exported_traverse = [](const char* name) { return get_tp_traverse(find_export(name)); };
  std::ranges::transform(kBuiltinContainerTypes, known_functions.containers.begin(), find_exported_traverse);
  std::ranges::transform(kFrameOwnerTypes, known_functions.frame_owners.begin(), find_exported_traverse);
  known_functions.module = find_exported_traverse("PyModule_Type");
  // A module's __spec__ is an instance of a class defined in Python.
  if (const Object spec = api::get_sys_attribute("__spec__"))
    known_functions.subtype = get_tp_traverse(get_object_reader().get_type(spec));
}

uintptr_t find_traverse_function(Object object) {
  uintptr_t type = get_object_reader().get_type(object);
  uintptr_t function = get_tp_traverse(type);
  while (function != 0 && function == known_functions.subtype) {
    type = get_object_reader().get_type_field(type, TypeField::kBase);
    function = get_tp_traverse(type);
  }
  if (function == known_functions.module) {
    const uintptr_t definition = api::get_module_definition(object);
    return definition == 0 ? 0 : arch::safe_load(definition + interpreter.layout->object.module_traverse);
  }
  return std::ranges::contains(known_functions.containers, function) ||
                 std::ranges::contains(known_functions.frame_owners, function)
             ? 0
             : function;
}

bool visits_borrowed_references(Object object) {
  return interpreter.layout->minor_version >= 14 &&
         std::ranges::contains(known_functions.frame_owners,
                               get_tp_traverse(get_object_reader().get_type(object)));
}

void attribute_excess_visits(const VisitCountTable& visit_table, protocol::PythonEvent& event) {
  constexpr int kMaxAttemptsPerFunction = 3;
  struct Candidate {
    uintptr_t function;
    Object referrer;
    Ownership ownership;
    int attempt_count;
  };
  std::array<Candidate, 8> candidates{};
  for (const Object referrer : visit_table.get_tracked_objects()) {
    const uintptr_t function = find_traverse_function(referrer);
    auto* candidate = std::ranges::find_if(candidates, [&](const Candidate& entry) {
      return entry.function == function || entry.function == 0;
    });
    if (function == 0 || candidate == candidates.end() ||
        candidate->attempt_count == kMaxAttemptsPerFunction || count_visits(referrer, event.object) == 0) {
      continue;
    }
    const Ownership ownership = determine_ownership(referrer, function, event.object);
    if (ownership >= candidate->ownership)
      *candidate = {function, referrer, ownership, candidate->attempt_count};
    ++candidate->attempt_count;
  }
  const auto* best_candidate = std::ranges::max_element(candidates, {}, &Candidate::ownership);
  event.check = best_candidate->ownership == Ownership::kOwns ? protocol::PythonCheck::kRefcountTooLow
                                                              : protocol::PythonCheck::kUnownedVisit;
  if (best_candidate->ownership == Ownership::kOwns) return;
  event.referrer = best_candidate->referrer;
  event.culprit = best_candidate->function;
  event.is_proven = best_candidate->ownership == Ownership::kDoesNotOwn ? 1 : 0;
}

}  // namespace whofreed::agent::cpython::traverse_attribution
