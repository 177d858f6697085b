// Reads the stacks and names that the records of a GPU violation refer to.
#include <algorithm>
#include <format>

#include "diagnose/gpu/gpu_error.h"
#include "target/event_builder.h"

namespace whofreed::diagnose {
namespace {

using protocol::GpuRecord;

// A handle is shown as the program can print it, for example as `cuda_stream` in PyTorch.
std::string format_stream(const GpuRecord& record) {
  const uint64_t tag = record.stream & protocol::kStreamTagMask;
  if (record.stream == 0) return {};
  if (tag == protocol::kLegacyStreamTag) return "the default stream";
  if (tag == protocol::kPerThreadStreamTag)
    return std::format("the default stream of thread {}", record.stream >> protocol::kStreamThreadShift);
  return std::format("{} {:#x}", record.framework == protocol::GpuFramework::kOpenCl ? "queue" : "stream",
                     (record.stream - tag) % (uint64_t{1} << protocol::kStreamThreadShift));
}

// The stack of a driver call starts at its caller, so the driver function is added as a frame.
Event make_gpu_event(target::Process& process, Role role, const GpuRecord& record) {
  Event event = target::make_recorded_event(process, role, record.call_site);
  event.stream = format_stream(record);
  const bool is_driver_call = record.framework <= protocol::GpuFramework::kOpenCl &&
                              (role == Role::kUsed || record.memory != protocol::GpuMemory::kHost);
  std::string function = is_driver_call ? process.get_heap().read_depot_string(record.function_name) : "";
  if (!function.empty() && (event.frames.empty() || event.frames.front().function != function))
    event.frames.insert(event.frames.begin(), Frame{.function = std::move(function)});
  return event;
}

GpuOperationDescription describe_operation(target::Process& process, const GpuRecord& record) {
  return {make_gpu_event(process, Role::kUsed, record),
          process.get_heap().read_depot_string(record.function_name),
          process.get_heap().read_depot_string(record.kernel_name)};
}

}  // namespace

void add_mapping_site(const target::HeapReader& heap, gpu::Lifetime& lifetime) {
  GpuRecord& allocation = lifetime.allocation;
  if (allocation.memory != protocol::GpuMemory::kHost || allocation.call_site.get_thread_number() != 0)
    return;
  std::vector<protocol::MappingEvent> history = heap.read_mapping_events();
  std::erase_if(history, [&](const auto& event) { return !event.range.contains(allocation.handle); });
  const auto unmapping = std::ranges::adjacent_find(history, [&](const auto& later, const auto& earlier) {
    return later.call_site.get_stack_key() == lifetime.free.value().call_site.get_stack_key() &&
           earlier.is_removed == 0;
  });
  if (unmapping == history.end()) return;
  allocation.call_site = unmapping[1].call_site;
  allocation.size = unmapping[1].range.size;
}

GpuErrorDescription symbolize_gpu_violation(target::Process& process, const gpu::Violation& violation) {
  const GpuRecord& free = violation.lifetime.free.value();
  GpuErrorDescription error{.violation = violation,
                            .use = describe_operation(process, violation.use),
                            .free_event = make_gpu_event(process, Role::kFreed, free)};
  error.free_event.label = process.get_heap().read_label(free.label_index);
  if (violation.related_operation)
    error.related_operation = describe_operation(process, *violation.related_operation);
  if (violation.lifetime.allocation.call_site.get_thread_number() != 0)
    error.allocation_event = make_gpu_event(process, Role::kAllocated, violation.lifetime.allocation);
  if (violation.reuse) error.reuse_event = make_gpu_event(process, Role::kReused, *violation.reuse);
  return error;
}

}  // namespace whofreed::diagnose
