#include "agent/base/module_observer.h"

#include <dlfcn.h>

#include "agent/base/module_set.h"
#include "agent/base/process.h"
#include "debug/log.h"

namespace whofreed::agent::inline base {
namespace {

constinit ModuleSet notified_modules;

void notify_load(const ElfImage& image) {
  notified_modules.add_with_dependencies(image, [](const ElfImage& new_image) {
    WHOFREED_LOG("module loaded: ", new_image.get_file_name(), " at ", debug::Hex{new_image.get_load_bias()});
    notify_module_observers(&ModuleObserver::on_load, new_image);
  });
}

}  // namespace

uintptr_t SymbolLookup::resolve_function() const {
  if (replacement != 0) return replacement;
  const void* target = real_dlsym(handle, name);
  Dl_info symbol_info;
  Elf64_Sym* symbol = nullptr;
  const bool is_function =
      target != nullptr &&
      dladdr1(target, &symbol_info, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT) != 0 &&
      symbol != nullptr && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
  return is_function ? reinterpret_cast<uintptr_t>(target) : 0;
}

void notify_startup_modules() {
  process.is_loading_startup_modules = true;
  ElfImage::for_each(notify_load);
  process.is_loading_startup_modules = false;
}

uintptr_t notify_symbol_lookup(SymbolLookup lookup) {
  if (lookup.handle != RTLD_DEFAULT) notify_load(ElfImage(static_cast<const link_map*>(lookup.handle)));
  for_each_module_observer([&](const ModuleObserver& observer) {
    if (observer.on_dlsym == nullptr) return;
    if (const uintptr_t replacement = observer.on_dlsym(lookup)) lookup.replacement = replacement;
  });
  return lookup.replacement;
}

}  // namespace whofreed::agent::inline base
