#include "supervise/leak_scanner.h"

#include <unistd.h>

#include <algorithm>
#include <format>
#include <stdexcept>

#include "supervise/thread_suspension.h"
#include "target/live_threads.h"

namespace whofreed::supervise {

std::optional<std::vector<diagnose::Leak>> LeakScanner::find_leaks(const AgentRequest& request) {
  const ThreadSuspension suspension(request, listener_, state_.deferred_requests);
  return find_leaks(request, suspension.get_threads());
}

std::optional<std::vector<diagnose::Leak>> LeakScanner::find_leaks(
    const AgentRequest& request, std::span<const target::ThreadSample> threads) {
  // The heap's size and the mappings must be read after the threads have stopped, so the Process is new.
  const target::LiveMemory memory(request.descriptors.at(0).get());
  lseek(request.descriptors.at(1).get(), 0, SEEK_SET);
  target::Process process(request.pid, memory, request.descriptors[1].get(),
                          {request.message.address_map_base}, state_.symbolizer);
  const auto add_gap = [&](std::string_view reason) {
    state_.coverage.add_gap(std::format("{} was not checked for leaks: {}.", process.get_program(), reason));
    return std::nullopt;
  };
  const auto is_still_running = [&](const target::ThreadSample& thread) {
    const target::TaskStatus status =
        target::read_task_status(std::format("/proc/{}/task/{}", request.pid, thread.id));
    return status.state == 'R' && !status.exiting;
  };
  if (threads.empty()) return add_gap("its threads are not listed in /proc");
  size_t running_thread_count = 0;
  for (const target::ThreadSample& thread : threads) {
    if (!thread.has_all_registers && is_still_running(thread))
      return add_gap("one of its threads did not stop");
    const bool is_sender = thread.get_namespace_id() == request.message.thread_id;
    if (!is_sender && (!thread.has_all_registers || thread.state == 'R')) ++running_thread_count;
  }
  if (const cpython::Layout* layout = process.get_heap().get_python_layout();
      layout != nullptr && layout->free_threaded)
    state_.coverage.add_gap("The objects of a free-threaded interpreter are not checked for leaks.");
  try {
    std::vector<diagnose::Leak> leaks = groupers_[request.pid].find_repeated_leaks(
        process, target::scan_for_losses(process, threads), running_thread_count);
    // The memory of a process that is killed during the scan reads as zeros, so that nothing seems reachable.
    if (target::HeapReader(memory, process.get_heap().get_address_map()).has_agent()) return leaks;
    return add_gap("it terminated during the scan");
  } catch (const std::length_error& error) {
    return add_gap(error.what());
  } catch (const std::bad_alloc&) {
    return add_gap("whofreed ran out of memory");
  }
}

}  // namespace whofreed::supervise
