#include "agent/cpython/interpreter.h"

#include <atomic>
#include <charconv>
#include <string_view>

#include "agent/base/process.h"
#include "agent/cpython/api.h"
#include "agent/stacks/modules.h"
#include "agent/thread/supervisor_client.h"
#include "arch/eh_frame.h"
#include "debug/log.h"
#include "runtimes/cpython/debug_offsets.h"

namespace whofreed::agent::cpython {

constinit Interpreter interpreter;

namespace {

using ThreadStateGetter = uintptr_t (*)();

// Returns null if `version`, of the form "3.13.0 (main, ...", is unsupported, or if interpreter.image was
// built with other offsets than the known layout.
const Layout* find_verified_layout(std::string_view version) {
  unsigned minor = 0;
  if (!version.starts_with("3.")) return nullptr;
  std::from_chars(version.data() + 2, version.data() + version.size(), minor);
  const Layout* layout = find_layout(minor, interpreter.image.find_symbol("_Py_DecRefShared") != nullptr);
  const DebugOffsetsReader debug_offsets(kLocalMemory, find_export("_PyRuntime"));
  return layout != nullptr && debug_offsets.matches_layout(*layout) ? layout : nullptr;
}

}  // namespace

void detect_interpreter(const ElfImage& image) {
  const auto get_version = image.find_symbol_address<const char* (*)()>("Py_GetVersion");
  if (get_version == nullptr || interpreter.layout != nullptr) return;
  const std::string_view version = get_version();
  interpreter.image = image;
  const Layout* layout = find_verified_layout(version);
  const auto* eval_loop = image.find_symbol_address<const void*>("_PyEval_EvalFrameDefault");
  auto running_state_getter = image.find_symbol_address<ThreadStateGetter>("PyThreadState_GetUnchecked");
  if (running_state_getter == nullptr)
    running_state_getter = image.find_symbol_address<ThreadStateGetter>("_PyThreadState_UncheckedGet");
  const auto bound_state_getter =
      image.find_symbol_address<ThreadStateGetter>("PyGILState_GetThisThreadState");
  // Before 3.13, Py_TRACE_REFS adds two words to every object header.
  const bool has_trace_refs =
      image.find_symbol("_Py_ForgetReference") != nullptr && layout != nullptr && layout->minor_version < 13;

  protocol::Interpreter& interpreter_info = process.state_header->python;

  interpreter_info.module_range = image.get_address_range();
  if (layout == nullptr || eval_loop == nullptr || running_state_getter == nullptr ||
      bound_state_getter == nullptr || has_trace_refs) {
    supervisor_client::report_coverage_gap(protocol::CoverageGap::kUnknownPython,
                                           {version.data(), std::min(version.find(' '), version.size())});
    return;
  }
  interpreter = {layout, image, running_state_getter, bound_state_getter,
                 static_cast<size_t>(layout - kLayouts.data())};
  interpreter.address_range = interpreter_info.module_range;
  WHOFREED_LOG("CPython detected: ", version);
  arch::EhFrameTable(image.find_segment_address(PT_GNU_EH_FRAME), interpreter_info.module_range)
      .find_function_ranges(reinterpret_cast<uintptr_t>(eval_loop), interpreter_info.eval_loop_ranges);
  interpreter_info.free_threaded = layout->free_threaded ? 1 : 0;
  interpreter_info.runtime_address =
      find_export(layout->minor_version == 6 ? "_PyThreadState_Current" : "_PyRuntime");
  std::atomic_ref(interpreter_info.minor_version).store(layout->minor_version, std::memory_order_release);
  std::atomic_ref(interpreter.generation).store(stacks::modules::generation + 1, std::memory_order_release);
  std::atomic_ref(interpreter.is_accessible).store(true, std::memory_order_release);
  if (layout->free_threaded)
    supervisor_client::report_coverage_gap(protocol::CoverageGap::kPythonAllocator, "mimalloc");
}

bool invalidate_interpreter(protocol::Range address_range) {
  if (address_range.start != process.state_header->python.module_range.start) return false;
  process.state_header->python = {};
  interpreter = {};
  return true;
}

uintptr_t get_own_thread_state() { return has_interpreter() ? get_own_thread_state(*interpreter.layout) : 0; }

}  // namespace whofreed::agent::cpython
