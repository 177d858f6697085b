// A GPU violation with its stacks and names: the complete input of its diagnosis.
#pragma once

#include <optional>
#include <string>

#include "finding/finding.h"
#include "gpu/violation.h"
#include "target/process.h"

namespace whofreed::diagnose {

struct GpuOperationDescription {
  Event event;
  std::string function;       // the driver function that submitted it
  std::string kernel_symbol;  // empty unless it is a kernel
};

struct GpuErrorDescription {
  gpu::Violation violation;
  GpuOperationDescription use;
  std::optional<GpuOperationDescription> related_operation;
  Event free_event;
  std::optional<Event> allocation_event;
  std::optional<Event> reuse_event;
};

// If `lifetime` is part of a mapping, sets its allocation to the mmap call, which the GPU log does not have.
void add_mapping_site(const target::HeapReader& heap, gpu::Lifetime& lifetime);

GpuErrorDescription symbolize_gpu_violation(target::Process& process, const gpu::Violation& violation);

enum class GpuEvidence : uint8_t { kNone, kHint, kProof };

// Only a dangling pointer can fall short of proof, because a kernel need not dereference every word.
GpuEvidence assess_gpu_evidence(const gpu::Violation& violation, const std::string& kernel_symbol);

Finding diagnose_gpu_error(const GpuErrorDescription& error);

// `function` is the driver function that `gap` names, if any.
std::string describe_gpu_gap(gpu::ModelGap gap, std::string_view function);

}  // namespace whofreed::diagnose
