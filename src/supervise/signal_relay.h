// Makes the supervisor transparent to signals and job control.
//
// The command shares the supervisor's process group, so it receives terminal signals directly. Only signals
// sent to the supervisor alone are forwarded. When the command stops, the supervisor stops too.
#pragma once

#include <sys/types.h>

#include <chrono>

#include "os/descriptor.h"
#include "supervise/group_signal_detector.h"
#include "supervise/process_tree.h"
#include "supervise/spawn.h"

namespace whofreed::supervise {

class SignalRelay {
 public:
  // Starts a helper process, so it must precede the ProcessTree, which then excludes that process.
  SignalRelay();

  // The descriptor is readable when a signal is pending or a child has changed state.
  [[nodiscard]] int get_descriptor() const { return signal_fd_.get(); }
  [[nodiscard]] const InheritedSignals& get_inherited_signals() const { return inherited_signals_; }

  void forward_signals(pid_t command_pid, const ProcessTree& process_tree);

  // Stops the supervisor with `stop_signal` if the stop came from job control. Returns the time spent
  // stopped.
  std::chrono::nanoseconds propagate_stop(pid_t command_pid, int stop_signal);

 private:
  InheritedSignals inherited_signals_;
  Descriptor signal_fd_;
  GroupSignalDetector group_signal_detector_;  // constructed after the signals have been blocked
  bool received_sigtstp_ = false;
};

}  // namespace whofreed::supervise
