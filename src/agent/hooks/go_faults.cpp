#include "agent/hooks/go_faults.h"

#include <array>

#include "agent/base/module_observer.h"
#include "arch/eh_frame.h"

namespace whofreed::agent::hooks {
namespace {

// A module with the Go runtime is never unloaded.
constinit protocol::Range go_module_range{};

void detect_go_module(const ElfImage& image) {
  if (go_module_range.size == 0 && image.find_symbol("_cgo_topofstack") != nullptr)
    go_module_range = image.get_address_range();
}

constexpr ModuleObserver kGoModuleObserver{.on_load = detect_go_module};
WHOFREED_REGISTER_MODULE_OBSERVER(kGoModuleObserver);

}  // namespace

bool is_fatal_in_go_handler(uintptr_t handler, uintptr_t pc) {
  if (!go_module_range.contains(handler)) return false;
  const std::optional<ElfImage> faulting_image = ElfImage::find_containing(pc);
  if (!faulting_image) return false;
  // C code may be linked into the same module, but only it has entries in .eh_frame.
  std::array<protocol::Range, 1> function_range{};
  arch::EhFrameTable(faulting_image->find_segment_address(PT_GNU_EH_FRAME),
                     faulting_image->get_address_range())
      .find_function_ranges(pc, function_range);
  return function_range.front().size != 0;
}

}  // namespace whofreed::agent::hooks
