// Finds the interpreter and hooks its extensions as their modules are loaded.
#include <dlfcn.h>

#include <string_view>

#include "agent/base/module_observer.h"
#include "agent/cpython/api_calls.h"
#include "agent/cpython/code_records.h"
#include "agent/cpython/interpreter.h"
#include "agent/cpython/lifecycle.h"
#include "agent/cpython/numpy_cache.h"
#include "agent/cpython/static_refcount_watchpoint.h"

namespace whofreed::agent::cpython {
namespace {

void on_first_frame(const ElfImage& image) {
  detect_interpreter(image);
  install_python_call_hooks(image);
}

// The interpreter finds an extension's PyInit function through dlsym, before any of its other functions runs.
uintptr_t on_dlsym(const SymbolLookup& lookup) {
  if (lookup.handle != RTLD_DEFAULT && are_python_call_hooks_enabled() &&
      std::string_view(lookup.name).starts_with("PyInit")) {
    const ElfImage extension(static_cast<const link_map*>(lookup.handle));
    install_python_call_hooks(extension);
    numpy::on_extension_load(extension);
    set_static_refcount_watchpoint();
  }
  return 0;
}

void on_unload(protocol::Range address_range, protocol::CallSiteInfo /*dlclose_site*/) {
  if (!invalidate_interpreter(address_range)) return;
  stop_checks();
  clear_code_cache();
}

constexpr ModuleObserver kInterpreterModuleObserver{
    .on_first_frame = on_first_frame, .on_dlsym = on_dlsym, .on_unload = on_unload};
WHOFREED_REGISTER_MODULE_OBSERVER(kInterpreterModuleObserver);

}  // namespace
}  // namespace whofreed::agent::cpython
