// Intercepts dlsym, through which every runtime finds the functions of a library that it has opened. At that
// point the library is fully loaded.
#include <dlfcn.h>

#include "agent/base/lock.h"
#include "agent/base/module_observer.h"
#include "agent/base/next_definition.h"
#include "agent/base/process.h"
#include "agent/base/real.h"

namespace whofreed::agent::hooks {

namespace {

using DlsymFunction = SymbolLookup::DlsymFunction;

constinit NextFunction<std::remove_pointer_t<DlsymFunction>> next_dlsym{"dlsym"};

[[gnu::noinline]] DlsymFunction find_next_dlsym() { return next_dlsym.resolve_function(); }

// Returns a module observer's replacement for the symbol `name`, or null.
[[gnu::noinline]] void* intercept_symbol(void* handle, const char* name) {
  if (handle == RTLD_NEXT || !process.is_supervised || Lock::is_any_held_by_current_thread()) return nullptr;
  return reinterpret_cast<void*>(notify_symbol_lookup({handle, name, find_next_dlsym()}));
}

}  // namespace

// The last call must be a tail call, because dlsym derives its lookup scope from its return address.
WHOFREED_HOOK void* dlsym(void* handle, const char* name) noexcept {
  if (void* replacement = intercept_symbol(handle, name)) return replacement;
  return find_next_dlsym()(handle, name);
}

}  // namespace whofreed::agent::hooks
