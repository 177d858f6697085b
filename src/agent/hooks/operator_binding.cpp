#include "agent/hooks/operator_binding.h"

#include <array>

#include "agent/base/got_patcher.h"

namespace whofreed::agent::hooks {
namespace {

#define WHOFREED_FORMS(name) \
  name, name "RKSt9nothrow_t", name "St11align_val_t", name "St11align_val_tRKSt9nothrow_t"
constexpr std::array kOperators{WHOFREED_FORMS("_Znwm"),
                                WHOFREED_FORMS("_Znam"),
                                WHOFREED_FORMS("_ZdlPv"),
                                WHOFREED_FORMS("_ZdaPv"),
                                "_ZdlPvm",
                                "_ZdaPvm",
                                "_ZdlPvmSt11align_val_t",
                                "_ZdaPvmSt11align_val_t"};
#undef WHOFREED_FORMS

struct Redirection {
  uintptr_t original;
  uintptr_t replacement;
};

constinit std::array<Redirection, kOperators.size()> redirections{};

// An allocator may define several operators at one address, so the name must match too.
uintptr_t redirect_operator(const ElfImage& /*image*/, const ImportEntry& import) {
  for (size_t i = 0; i < redirections.size(); ++i) {
    if (import.current_target == redirections[i].original && std::string_view(import.name) == kOperators[i])
      return redirections[i].replacement;
  }
  return 0;
}

}  // namespace

void bind_operators_to_libstdcxx(const ElfImage& allocator) {
  const std::optional<ElfImage> standard_library = ElfImage::find_if(
      [](const ElfImage& image) { return image.get_file_name().starts_with("libstdc++.so"); });
  if (!standard_library) return;
  // Future and lazy bindings use the symbol table. Resolved bindings are patched in each GOT below.
  for (size_t i = 0; i < kOperators.size(); ++i) {
    Elf64_Sym* symbol = allocator.find_symbol(kOperators[i]);
    const auto replacement =
        reinterpret_cast<uintptr_t>(standard_library->find_symbol_address<const void*>(kOperators[i]));
    if (symbol == nullptr || replacement == 0) continue;
    redirections[i] = {allocator.get_load_bias() + symbol->st_value, replacement};
    allocator.overwrite_word(symbol->st_value, replacement - allocator.get_load_bias());
  }
  ElfImage::for_each([](const ElfImage& image) {
    redirect_imports(image, redirect_operator, SymbolFilter::kIncludeDefined);
  });
}

}  // namespace whofreed::agent::hooks
