#include "agent/gpu/kernel_arguments.h"

#include <algorithm>
#include <atomic>
#include <ranges>

#include "agent/gpu/cuda_driver.h"
#include "agent/gpu/stack_scrubber.h"
#include "agent/stacks/stack_depot.h"
#include "agent/thread/supervisor_client.h"
#include "arch/safe_load.h"

namespace whofreed::agent::gpu::cuda {
namespace {

using protocol::PointerSource;

// One bit for each 2 MiB of address space, modulo 2 TiB. Bits are never cleared.
class GpuAddressFilter {
 public:
  void add(protocol::Range range) {
    const uint64_t first = range.start >> kGranuleShift;
    const uint64_t last = std::min(range.end() >> kGranuleShift, first + kBitCount);
    for (uint64_t granule = first; granule <= last; ++granule)
      words_[granule % kBitCount / 64].fetch_or(uint64_t{1} << (granule % 64), std::memory_order_relaxed);
  }

  [[nodiscard]] bool may_contain(Word address) const {
    const uint64_t granule = address >> kGranuleShift;
    return granule != 0 && address >> arch::kAddressBits == 0 &&
           ((words_[granule % kBitCount / 64].load(std::memory_order_relaxed) >> (granule % 64)) & 1) != 0;
  }

 private:
  static constexpr unsigned kGranuleShift = 21;
  static constexpr size_t kBitCount = size_t{1} << 20;

  std::array<std::atomic<uint64_t>, kBitCount / 64> words_;
};
constinit GpuAddressFilter address_filter{};

struct Parameter {
  uint32_t index;
  uint32_t offset;
  uint32_t size;
};

// A depot record. It is followed by the parameters that are large enough to hold a pointer.
struct KernelRecord {
  protocol::DepotId name;
  uint16_t parameter_count;
  bool has_c_linkage;

  [[nodiscard]] std::span<const Parameter> get_parameters() const {
    return {reinterpret_cast<const Parameter*>(this + 1), parameter_count};
  }
};

[[gnu::noinline]] protocol::DepotId insert_kernel_record(stacks::RecordHash hash, Word kernel) {
  const char* name = "";
  size_t kind = 0;
  while (kind < driver.get_name.size() &&
         (driver.get_name[kind] == nullptr || driver.get_parameter_info[kind] == nullptr ||
          driver.get_name[kind](&name, kernel) != 0)) {
    ++kind;
  }
  if (kind == driver.get_name.size()) {
    supervisor_client::report_coverage_gap(protocol::CoverageGap::kCudaParameterInfo);
    return 0;
  }
  std::array<Parameter, protocol::kMaxGpuPointers> parameters;
  uint16_t count = 0;
  size_t offset = 0;
  size_t size = 0;
  for (uint32_t index = 0;
       count < parameters.size() && driver.get_parameter_info[kind](kernel, index, &offset, &size) == 0;
       ++index) {
    if (size % kWordSize == 0 && offset % kWordSize == 0 && size != 0)
      parameters[count++] = {index, static_cast<uint32_t>(offset), static_cast<uint32_t>(size)};
  }
  const KernelRecord header{stacks::depot::insert_string(name), count,
                            !std::string_view(name).starts_with("_Z")};
  const auto write_record = [&](KernelRecord& record) {
    record = header;
    std::copy_n(parameters.begin(), count, reinterpret_cast<Parameter*>(&record + 1));
  };
  return stacks::depot::insert_record<KernelRecord>(hash, count * sizeof(Parameter), 0, write_record).id;
}

const KernelRecord* find_kernel_record(Word kernel) {
  const auto hash =
      stacks::RecordHash(stacks::RecordKind::kGpuKernel).add_word(kernel).add_word(driver.module_generation);
  protocol::DepotId id = stacks::depot::find_record(hash).id;
  if (id == 0) id = insert_kernel_record(hash, kernel);
  return id == 0 ? nullptr : &stacks::depot::get_record<KernelRecord>(id);
}

// `extra` is a null-terminated list of key and value pairs.
Word find_parameter_buffer(Word extra) {
  constexpr Word kBufferPointerKey = 1;
  for (; arch::safe_load(extra) != 0; extra += 2 * kWordSize) {
    if (arch::safe_load(extra) == kBufferPointerKey) return arch::safe_load(extra + kWordSize);
  }
  return 0;
}

void add_pointers(KernelArguments& result, const KernelRecord& kernel, const Parameter& parameter,
                  Word start) {
  const auto add = [&](Word address, PointerSource source) {
    if (result.pointer_count < result.pointers.size())
      result.pointers[result.pointer_count++] = {address, parameter.index, source};
  };
  const auto words =
      std::views::iota(size_t{0}, parameter.size / kWordSize) |
      std::views::transform([&](size_t index) { return arch::safe_load(start + (index * kWordSize)); });
  // Padding and unused array slots hold leftover pointers, but seldom nothing else.
  const bool is_pointer_array = std::ranges::all_of(words, may_be_gpu_address);
  // A C++ struct may start with an empty member. The array descriptors of generated kernels do not.
  const size_t initialized_count = is_pointer_array ? words.size() : size_t{kernel.has_c_linkage};
  for (const Word word : words | std::views::take(initialized_count)) {
    if (!may_be_gpu_address(word)) continue;
    add(word, words.size() == 1 ? PointerSource::kParameter : PointerSource::kField);
    note_stack_word(word);
  }
  if (!is_on_scrubbed_stack(start)) return;
  for (const Word word : words | std::views::drop(initialized_count)) {
    if (may_be_gpu_address(word) && note_stack_word(word)) add(word, PointerSource::kUniqueWord);
  }
}

}  // namespace

KernelArguments::KernelArguments(Word kernel, Word parameters, Word extra) {
  const KernelRecord* record = find_kernel_record(kernel);
  if (record == nullptr) return;
  kernel_name = record->name;
  const Word buffer = parameters == 0 && extra != 0 ? find_parameter_buffer(extra) : 0;
  if (parameters == 0 && buffer == 0) return;
  for (const Parameter& parameter : record->get_parameters()) {
    add_pointers(*this, *record, parameter,
                 buffer != 0 ? buffer + parameter.offset
                             : arch::safe_load(parameters + (parameter.index * kWordSize)));
  }
}

void add_gpu_range(protocol::Range range) { address_filter.add(range); }
bool may_be_gpu_address(Word address) { return address_filter.may_contain(address); }

}  // namespace whofreed::agent::gpu::cuda
