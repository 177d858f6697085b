// Formats the finding for memory that was freed while GPU work needed it.
#include <format>

#include "diagnose/gpu/gpu_error.h"
#include "finding/frame_search.h"
#include "finding/site_format.h"
#include "target/demangle.h"

namespace whofreed::diagnose {
namespace {

using protocol::GpuFramework;
using protocol::GpuMemory;
using enum gpu::ViolationType;

// The native frames of a launch or of a pool are the same for every operator, so the user's line says more.
std::string format_gpu_site(const Event& event) {
  const Frame* frame = find_innermost_user_frame(event);
  if (frame == nullptr) frame = find_innermost_managed_frame(event);
  const std::string location = frame == nullptr ? "" : format_source_location(*frame);
  return location.empty() ? describe_site(event) : location;
}

std::string format_gpu_operation(const GpuOperationDescription& operation) {
  if (operation.kernel_symbol.empty()) return operation.function;
  return "kernel " + format_frame_name({.function = target::demangle_symbol(operation.kernel_symbol)});
}

std::string format_gpu_block(const protocol::GpuRecord& allocation) {
  if (allocation.memory == GpuMemory::kHost) return "a host buffer";
  const bool is_pinned =
      allocation.memory == GpuMemory::kPinned || allocation.memory == GpuMemory::kPinnedPool;
  std::string_view noun = "block";
  if (allocation.framework == GpuFramework::kPyTorch) noun = "tensor";
  if (allocation.framework == GpuFramework::kCuPy) noun = "array";
  return std::format("a {} {}", is_pinned ? "pinned" : "GPU", noun);
}

std::string format_gpu_summary(const GpuErrorDescription& error) {
  const std::string use =
      std::format("{} ({})", format_gpu_operation(error.use), format_gpu_site(error.use.event));
  const std::string block = format_gpu_block(error.violation.lifetime.allocation);
  const std::string free_site = format_gpu_site(error.free_event);
  if (error.violation.type == kDanglingPointer)
    return std::format("{} received a pointer to {} that {} had freed", use, block, free_site);
  if (error.violation.type == kGraphReplay) {
    return std::format("the CUDA graph replayed at {} uses {} that {} had freed",
                       format_gpu_site(error.use.event), block, free_site);
  }
  return std::format("{} was still queued on {} with {} that {} freed{}", use, error.use.event.stream, block,
                     free_site,
                     error.reuse_event ? " and " + format_gpu_site(*error.reuse_event) + " reused" : "");
}

std::string format_stream_order_remedy(const GpuErrorDescription& error) {
  const Event& next_use = error.related_operation.value().event;
  const std::string order = std::format("Make {} wait for {} before {}", next_use.stream,
                                        error.use.event.stream, format_gpu_site(next_use));
  switch (error.violation.lifetime.allocation.framework) {
    case GpuFramework::kPyTorch:
      return std::format(
          "{}, with wait_stream(). Or, if the tensor was allocated on another stream than it is used on at "
          "{}, "
          "call tensor.record_stream(stream) after that use.",
          order, format_gpu_site(error.use.event));
    case GpuFramework::kCuPy:
      return order + ", with stream.wait_event(other.record()). Or keep a reference to the array until then.";
    default:
      return std::format(
          "Make the stream that frees the block at {} wait for {} first, with cudaEventRecord and "
          "cudaStreamWaitEvent.",
          format_gpu_site(error.free_event), error.use.event.stream);
  }
}

std::string format_gpu_remedy(const GpuErrorDescription& error) {
  const protocol::GpuRecord& allocation = error.violation.lifetime.allocation;
  const std::string use_site = format_gpu_site(error.use.event);
  const std::string free_site = format_gpu_site(error.free_event);
  switch (error.violation.type) {
    case kFreedWhileQueued:
      return format_stream_order_remedy(error);
    case kDanglingPointer:
      return allocation.framework == GpuFramework::kCuda
                 ? std::format("Do not free the block until the call at {} has been queued.", use_site)
                 : std::format(
                       "An address does not keep its owner alive. Hold a reference to the owner in a "
                       "variable until the call at {} has been queued.",
                       use_site);
    case kGraphReplay:
      return std::format(
          "A graph keeps the addresses that it saw during capture. Keep a reference to this memory for as "
          "long "
          "as the graph is replayed, and update it in place{} instead of replacing it. Or capture again.",
          allocation.framework == GpuFramework::kPyTorch ? ", with copy_()," : "");
    case kHostBuffer:
      break;
  }
  return std::format(
      "Keep a reference to the buffer until the transfer is complete: before {}, {}.", free_site,
      error.violation.use.framework == GpuFramework::kOpenCl
          ? "call clWaitForEvents on the command's event, or clFinish. Or make the command blocking"
          : "synchronize the stream, or an event that was recorded after the copy");
}

Event make_operation_event(const GpuOperationDescription& operation, bool is_before_free,
                           std::string_view verb) {
  Event event = operation.event;
  event.detail = std::format("{} {}", verb, format_gpu_operation(operation));
  event.before_free = is_before_free;
  return event;
}

void add_gpu_events(const GpuErrorDescription& error, Finding& finding) {
  const gpu::ViolationType type = error.violation.type;
  finding.events.push_back(
      make_operation_event(error.use, type == kFreedWhileQueued || type == kHostBuffer, "queued"));
  if (type == kDanglingPointer && !error.use.kernel_symbol.empty())
    finding.events.back().detail +=
        std::format(", as argument {}", error.violation.pointer.parameter_index + 1);
  if (type == kGraphReplay)
    finding.events.push_back(make_operation_event(error.related_operation.value(), true, "captured"));
  finding.events.push_back(error.free_event);
  if (error.allocation_event) finding.events.push_back(*error.allocation_event);
  if (!error.reuse_event) return;
  Event& reuse = finding.events.emplace_back(*error.reuse_event);
  if (type != kFreedWhileQueued) return;
  const GpuOperationDescription& next_use = error.related_operation.value();
  reuse.stream = next_use.event.stream;
  reuse.detail =
      std::format("first used by {} ({})", format_gpu_operation(next_use), format_gpu_site(next_use.event));
}

}  // namespace

Finding diagnose_gpu_error(const GpuErrorDescription& error) {
  const gpu::Violation& violation = error.violation;
  Finding finding{
      .kind = Kind::kUseAfterFree, .summary = format_gpu_summary(error), .remedy = format_gpu_remedy(error)};
  add_gpu_events(error, finding);
  if (error.allocation_event) finding.block_size = violation.lifetime.allocation.size;
  if (violation.type == kFreedWhileQueued || violation.type == kHostBuffer) {
    finding.remarks.emplace_back(
        "Nothing makes the queued work finish first. It may have in this run, so the results can look "
        "right.");
  }
  if (violation.is_displaced) {
    finding.remarks.emplace_back(
        "The pool had given the freed memory to another allocation. whofreed kept it out of use to tell the "
        "two apart, so the results of this run can look right.");
  }
  if (assess_gpu_evidence(violation, error.use.kernel_symbol) != GpuEvidence::kProof) {
    finding.severity = Severity::kNote;
    finding.remarks.emplace_back(
        violation.is_end_of_live_block
            ? "Hint only: the pointer is also the end of the live block before it."
            : "Hint only: the pointer is inside a struct, and the kernel may not use it.");
  }
  return finding;
}

std::string describe_gpu_gap(gpu::ModelGap gap, std::string_view function) {
  switch (gap) {
    case gpu::ModelGap::kUnmodeledOrdering:
      return std::format(
          "{} orders GPU work in a way that is not modeled, so earlier work counted as complete.", function);
    case gpu::ModelGap::kUnknownEvent:
      return "The program waited for a GPU event that was recorded elsewhere, such as in another process, so "
             "earlier work counted as complete.";
    case gpu::ModelGap::kEditedGraph:
      return std::format("{} changed a CUDA graph, so the arguments of existing graphs are not checked.",
                         function);
    case gpu::ModelGap::kPrivatePool:
      break;
  }
  return "A private memory pool, such as a CUDA graph's, reuses its blocks by design, so they are not "
         "checked.";
}

}  // namespace whofreed::diagnose
