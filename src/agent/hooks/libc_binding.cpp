#include "agent/hooks/libc_binding.h"

#include <dlfcn.h>

#include <array>
#include <cstring>

#include "agent/base/got_patcher.h"
#include "agent/base/lock.h"
#include "agent/base/module_observer.h"
#include "agent/base/next_definition.h"
#include "debug/invariant.h"

namespace whofreed::agent::hooks {
namespace {

struct LibcRedirection {
  const char* name;
  uintptr_t original;
  uintptr_t replacement;
};

struct LibcBindings {
  std::optional<ElfImage> libc_image;
  std::array<LibcRedirection, 48> redirections{};
  size_t redirection_count = 0;
};
constinit LibcBindings libc_bindings;

// An unresolved lazy binding will find the redirected symbol.
uintptr_t find_libc_redirection(const ElfImage& /*image*/, const ImportEntry& import) {
  for (const LibcRedirection& redirection :
       std::span(libc_bindings.redirections).first(libc_bindings.redirection_count)) {
    if (redirection.original == import.current_target && std::strcmp(redirection.name, import.name) == 0)
      return redirection.replacement;
  }
  return 0;
}

// ctypes, JNA and P/Invoke look functions up in libc's own handle, which bypasses LD_PRELOAD. Another
// preloaded library may do so to find the function that it wraps, and must not get an interceptor that
// forwards to it.
uintptr_t find_exported_interceptor(const SymbolLookup& lookup) {
  if (lookup.handle == RTLD_DEFAULT || !libc_bindings.libc_image) return 0;
  const auto* interceptor = ElfImage::find_agent().find_symbol_address<void*>(lookup.name);
  if (interceptor == nullptr) return 0;
  const auto original =
      reinterpret_cast<uintptr_t>(libc_bindings.libc_image->find_symbol_address<void*>(lookup.name));
  return original != 0 && original == find_next_definition(lookup.name) &&
                 original == lookup.resolve_function()
             ? reinterpret_cast<uintptr_t>(interceptor)
             : 0;
}

constexpr ModuleObserver kLibcLookupObserver{.on_dlsym = find_exported_interceptor, .is_innermost = true};
WHOFREED_REGISTER_MODULE_OBSERVER(kLibcLookupObserver);

}  // namespace

void bind_optional_interceptors() {
  WHOFREED_ASSERT(get_optional_interceptors().size() <= libc_bindings.redirections.size());
  const Lock lock(LockId::kImports);
  libc_bindings.libc_image = ElfImage::find_if(
      [](const ElfImage& image) { return image.find_symbol("gnu_get_libc_version") != nullptr; });
  if (!libc_bindings.libc_image) return;
  const ElfImage& libc = *libc_bindings.libc_image;
  for (const OptionalInterceptor* interceptor : get_optional_interceptors()) {
    Elf64_Sym* symbol = libc.find_symbol(interceptor->get_name());
    if (symbol == nullptr) continue;
    const uintptr_t original = libc.get_load_bias() + symbol->st_value;
    const uintptr_t replacement = interceptor->bind_original(original);
    libc.overwrite_word(symbol->st_value, replacement - libc.get_load_bias());
    libc_bindings.redirections[libc_bindings.redirection_count++] = {interceptor->get_name(), original,
                                                                     replacement};
  }
  ElfImage::for_each([](const ElfImage& image) { redirect_imports(image, find_libc_redirection); });
}

}  // namespace whofreed::agent::hooks
