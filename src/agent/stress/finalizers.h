// Lets a tracing collector's finalizers run before the thread that triggered the collection continues.
//
// That thread either wakes the finalizer thread or is woken by the collector, in both cases through a
// condition variable. It sleeps as soon as it has unlocked the mutex, as if it had been preempted.
#pragma once

#include "agent/base/elf_image.h"

namespace whofreed::agent::stress {

// `runtime_image` is the module that contains the collector.
void install_wakeup_hooks(const ElfImage& runtime_image);
// Called after each mutex unlock.
void sleep_after_wakeup();

}  // namespace whofreed::agent::stress
