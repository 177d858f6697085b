// Notifies the layers of module loads, unloads and symbol lookups. To observe them, add to any source file:
//
//   constexpr ModuleObserver kObserver{.on_load = patch_imports, .on_dlsym = find_replacement};
//   WHOFREED_REGISTER_MODULE_OBSERVER(kObserver);
#pragma once

#include <cstdint>

#include "agent/base/elf_image.h"
#include "agent/base/registry.h"
#include "protocol/blocks.h"

namespace whofreed::agent::inline base {

// One call of dlsym by the program. Calls with RTLD_NEXT are not observed.
struct SymbolLookup {
  using DlsymFunction = void* (*)(void* handle, const char* name);

  void* handle;  // RTLD_DEFAULT, or a link_map
  const char* name;
  DlsymFunction real_dlsym;
  uintptr_t replacement = 0;  // the address that an earlier observer returned

  // Returns the function that the program would otherwise receive, or 0 if `name` is undefined or is not a
  // function. Takes the dynamic loader's lock, so test `name` first.
  [[nodiscard]] uintptr_t resolve_function() const;
};

// Any callback may be null. One that runs with a lock held must not allocate or call the dynamic loader.
struct ModuleObserver {
  // `image` and its dependencies are fully loaded. Called in a supervised process, for the modules present at
  // startup and then for each dlsym handle and its dependencies, with LockId::kImports held. After a dlclose
  // it may be called again for the same module.
  void (*on_load)(const ElfImage& image) = nullptr;
  // A frame of `image` is being unwound for the first time, so its constructors may still be running. Called
  // inside an allocation, with LockId::kModules held.
  void (*on_first_frame)(const ElfImage& image) = nullptr;
  // Returns the address that dlsym should return instead of the symbol's, or 0. Called in a supervised
  // process, after `on_load`, with no lock held.
  uintptr_t (*on_dlsym)(const SymbolLookup& lookup) = nullptr;
  // Called with no lock held.
  void (*before_dlclose)() = nullptr;
  // A module for which `on_first_frame` was called has been unmapped. Called with LockId::kModules held.
  void (*on_unload)(protocol::Range address_range, protocol::CallSiteInfo dlclose_site) = nullptr;
  // Runs before the other observers, so that a function that it replaces is wrapped by their replacements.
  bool is_innermost = false;
};

WHOFREED_DECLARE_REGISTRY(module_observers, const ModuleObserver)
#define WHOFREED_REGISTER_MODULE_OBSERVER(observer) \
  WHOFREED_REGISTER(module_observers, const ::whofreed::agent::ModuleObserver, observer)

template <class Visitor>
void for_each_module_observer(Visitor visitor) {
  for (const bool is_innermost : {true, false}) {
    for (const ModuleObserver* observer : get_module_observers()) {
      if (observer->is_innermost == is_innermost) visitor(*observer);
    }
  }
}

// Calls the member `callback` of each observer that has one.
template <class Callback, class... Arguments>
void notify_module_observers(Callback ModuleObserver::* callback, const Arguments&... arguments) {
  for_each_module_observer([&](const ModuleObserver& observer) {
    if (observer.*callback != nullptr) (observer.*callback)(arguments...);
  });
}

// Calls `on_load` for every module that is loaded.
void notify_startup_modules();

// Calls `on_load` for the modules of `lookup.handle` that are new, and then `on_dlsym`. Returns the
// replacement address, or 0.
uintptr_t notify_symbol_lookup(SymbolLookup lookup);

}  // namespace whofreed::agent::inline base
