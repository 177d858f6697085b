// Decides from a kernel's signature whether an argument that points into a freed block is a fault.
#include <ranges>

#include "diagnose/gpu/gpu_error.h"
#include "target/demangle.h"

namespace whofreed::diagnose {
namespace {

// Returns the type of parameter `index` in a demangled `signature`, or an empty string.
std::string_view find_parameter_type(std::string_view signature, size_t index) {
  std::vector<std::string_view> types;  // last first
  size_t end = signature.size() - 1;
  int depth = 0;
  for (size_t position = signature.size(); position-- > 0;) {
    const char character = signature[position];
    depth += static_cast<int>(std::string_view(")>").contains(character)) -
             static_cast<int>(std::string_view("(<").contains(character));
    if (depth > 1 || (depth == 1 && character != ',')) continue;
    types.push_back(signature.substr(position + 1, std::exchange(end, position) - position - 1));
    if (depth <= 0) break;
  }
  return index < types.size() ? types[types.size() - 1 - index] : "";
}

// An iterator or a functor can be as large as a pointer. A kernel with C linkage does not tell.
bool is_scalar_parameter(const std::string& kernel_symbol, size_t index) {
  if (!kernel_symbol.starts_with("_Z")) return true;
  const std::string signature = target::demangle_signature(kernel_symbol);
  const std::string_view type = signature.ends_with(')') ? find_parameter_type(signature, index) : "";
  return type.ends_with('*') || type.ends_with("long");
}

}  // namespace

GpuEvidence assess_gpu_evidence(const gpu::Violation& violation, const std::string& kernel_symbol) {
  if (violation.type != gpu::ViolationType::kDanglingPointer ||
      violation.use.operation != protocol::GpuOperation::kKernel) {
    return GpuEvidence::kProof;
  }
  const bool is_scalar = violation.pointer.source == protocol::PointerSource::kParameter &&
                         is_scalar_parameter(kernel_symbol, violation.pointer.parameter_index);
  if (violation.is_end_of_live_block) return is_scalar ? GpuEvidence::kHint : GpuEvidence::kNone;
  return is_scalar ? GpuEvidence::kProof : GpuEvidence::kHint;
}

}  // namespace whofreed::diagnose
