#include "agent/cpython/interpreter_stress.h"

#include "agent/base/process.h"

namespace whofreed::agent::cpython {

void enable_interpreter_stress(Object gc_module) {
  constexpr double kSwitchIntervalSeconds = 20e-6;
  constexpr long kMinThreshold = 3;
  constexpr long kThresholdCount = 60;
  if (process.settings.collections != 0) {
    const StrongRef set_threshold(api::get_attribute(gc_module, "set_threshold"));
    const long threshold = kMinThreshold + (process.settings.seed * 7L % kThresholdCount);
    if (set_threshold.get() != 0)
      api::decref(call_with_argument(set_threshold.get(), api::make_long(threshold)));
  }
  if (const Object set_interval = api::get_sys_attribute("setswitchinterval");
      set_interval != 0 && process.settings.delays != 0) {
    api::decref(call_with_argument(set_interval, api::make_float(kSwitchIntervalSeconds)));
  }
}

}  // namespace whofreed::agent::cpython
