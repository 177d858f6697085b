// Tells the user about --gpu when a process without it loads a GPU driver.
#include "agent/base/module_observer.h"
#include "agent/thread/supervisor_client.h"
#include "protocol/gpu_libraries.h"

namespace whofreed::agent::hooks {
namespace {

// Both builds of the agent send this. The supervisor ignores it under --gpu.
void on_load(const ElfImage& image) {
  if (protocol::is_gpu_driver(image.get_file_name()))
    supervisor_client::report_coverage_gap(protocol::CoverageGap::kGpuDriver);
}

constexpr ModuleObserver kGpuNoticeObserver{.on_load = on_load};
WHOFREED_REGISTER_MODULE_OBSERVER(kGpuNoticeObserver);

}  // namespace
}  // namespace whofreed::agent::hooks
