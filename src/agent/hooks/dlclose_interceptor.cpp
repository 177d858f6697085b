// Intercepts dlclose to notify the module observers and to invalidate the caches keyed by code address.
#include <dlfcn.h>

#include "agent/base/module_observer.h"
#include "agent/base/real.h"
#include "agent/cpython/lifecycle.h"
#include "agent/hooks/mapping_history.h"
#include "agent/stacks/modules.h"

namespace whofreed::agent::hooks {

WHOFREED_HOOK int dlclose(void* handle) noexcept {
  if (!can_capture_call_site()) return real::dlclose(handle);
  notify_module_observers(&ModuleObserver::before_dlclose);
  const protocol::CallSiteInfo call_site =
      try_capture_call_site(arch::get_caller(), protocol::InterceptedFunction::kDlclose);
  const cpython::ScopedUnloadGuard unload_guard(handle);
  const int result = real::dlclose(handle);
  stacks::modules::unregister_unloaded_modules(call_site);
  return result;
}

}  // namespace whofreed::agent::hooks
