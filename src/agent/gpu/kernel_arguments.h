// Finds the pointers to GPU memory among a kernel's arguments.
#pragma once

#include <array>
#include <span>

#include "agent/gpu/interceptor.h"

namespace whofreed::agent::gpu::cuda {

struct KernelArguments {
  protocol::DepotId kernel_name = 0;
  size_t pointer_count = 0;
  // Only the first `pointer_count` are initialized.
  union {
    std::array<protocol::GpuPointer, protocol::kMaxGpuPointers> pointers;
  };

  // `parameters` and `extra` are those of a cuLaunchKernel call that has succeeded.
  KernelArguments(Word kernel, Word parameters, Word extra);

  [[nodiscard]] std::span<const protocol::GpuPointer> get_pointers() const {
    return std::span(pointers).first(pointer_count);
  }
};

// Makes words that point into `range` candidates.
void add_gpu_range(protocol::Range range);
bool may_be_gpu_address(Word address);

}  // namespace whofreed::agent::gpu::cuda
