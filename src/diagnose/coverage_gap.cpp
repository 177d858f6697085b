#include "diagnose/coverage_gap.h"

#include <format>

#include "runtimes/cpython/layout.h"

namespace whofreed::diagnose {
namespace {

// Returns a sentence about the documented switch of the allocator in `module_path`, or an empty string.
std::string_view format_pool_hint(std::string_view module_path) {
  return module_path.contains("libarrow") ? " Setting ARROW_DEFAULT_MEMORY_POOL=system makes Arrow use "
                                            "malloc, and hides every crash of its pool."
                                          : "";
}

}  // namespace

std::string describe_coverage_gap(protocol::CoverageGap gap, std::string_view name) {
  using enum protocol::CoverageGap;
  switch (gap) {
    case kProgramAllocator:
      return std::format("{} has a private allocator instead of malloc, so its blocks are not instrumented.",
                         name);
    case kLibraryAllocator:
      return std::format(
          "{} is a private allocator, linked or named in LD_PRELOAD: whofreed replaced its malloc and new, "
          "but blocks from its own functions, such as mallocx, are not instrumented.",
          name);
    case kBundledAllocator:
      return std::format("{} appears to have an allocator of its own, whose blocks are not instrumented.{}",
                         name, format_pool_hint(name));
    case kRedirectedAllocator:
      return std::format(
          "{} bundles an allocator whose blocks whofreed replaced with its own, so a crash inside that "
          "allocator may not occur.{}",
          name, format_pool_hint(name));
    case kUnknownPython:
      return std::format(
          "Python {} is an unknown version or build (whofreed supports CPython 3.{} to 3.{}), so stacks "
          "have no Python frames and its objects may not be instrumented.",
          name, cpython::kLayouts.front().minor_version, cpython::kLayouts.back().minor_version);
    case kPythonAllocator:
      return std::format("Python allocates its objects with {}, so only native blocks are instrumented.",
                         name);
    case kNoAddressSpace:
      return "A process had no address space left for the instrumented heap, so its blocks are not "
             "instrumented.";
    case kDepotFull:
      return "A process filled the stack trace table, so some of its later blocks have no allocation or "
             "free stack.";
    case kCodeRecordLimit:
      return "A process compiled too much Python code that has no source file, so later code is recorded as "
             "<generated>.";
    case kHeapExhausted:
      return "The instrumented heap could not grow, so some blocks were allocated by glibc and are not "
             "instrumented.";
    case kGuardMemoryLimit:
      return "--exact ran out of memory for guard pages, so some blocks were checked only as in a plain "
             "run.";
    case kGuardMappingLimit:
      return "--exact ran out of memory mappings (vm.max_map_count), so some freed blocks lost their guard "
             "pages early; Linux 6.13 and later need no mappings for guard pages.";
    case kGpuDriver:
      return "A process loaded a GPU driver. To check the memory that its queued work uses, add --gpu.";
    case kGpuPool:
      return std::format(
          "{} has a GPU memory pool that is not observed, so the lifetimes of its blocks are not checked.",
          name);
    case kGpuInterceptorLimit:
      return "A process bound too many GPU functions, so its later GPU work is not checked.";
    case kCudaParameterInfo:
      return "The CUDA driver did not describe a kernel's parameters, which needs CUDA 12.4 or later, so its "
             "arguments are not checked.";
    case kOpenClHostPointer:
      return "The host memory of OpenCL objects with CL_MEM_USE_HOST_PTR is not checked against queued "
             "commands.";
    case kFilteredProgram:
      return std::format(
          "{} was started under a seccomp filter that forbids system calls that whofreed needs, so it and "
          "its children are not instrumented.",
          name);
    case kUnreachableProgram:
      return std::format(
          "{} was started in a namespace from which it cannot reach whofreed, so it and its children are not "
          "instrumented.",
          name);
    case kUnreachableProcess:
      return std::format(
          "A process{}{} cannot reach whofreed from its seccomp filter or namespace, so it and its children "
          "are not supervised.",
          name.empty() ? "" : " of ", name);
  }
  return "Part of a process was not instrumented.";
}

}  // namespace whofreed::diagnose
