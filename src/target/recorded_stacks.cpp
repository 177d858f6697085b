#include "target/recorded_stacks.h"

#include <algorithm>
#include <climits>
#include <sstream>
#include <utility>

#include "runtimes/cpython/supervisor/python_frames.h"

namespace whofreed::target {
namespace {

using namespace protocol;

constexpr size_t kMaxChainedFrames = 512;

class DepotReader {
 public:
  explicit DepotReader(const HeapReader& heap)
      : memory_(heap.get_memory()), depot_address_(heap.get_address_map().get_depot_address()) {}

  template <class Record>
  [[nodiscard]] Record read_record(DepotId id) const {
    return id == 0 ? Record{} : memory_.read<Record>(depot_address_ + (uint64_t{id} * kDepotGranularity));
  }

  template <class Record>
  [[nodiscard]] uint64_t get_payload_address(DepotId id) const {
    return depot_address_ + (uint64_t{id} * kDepotGranularity) + sizeof(Record);
  }

  template <class Record, class Item>
  [[nodiscard]] std::vector<Item> read_items(DepotId id, size_t count) const {
    return memory_.read_array<Item>(get_payload_address<Record>(id), std::min(count, kMaxRecordedFrames));
  }

  [[nodiscard]] RawNativeFrame read_native_frame(DepotId id) const {
    const auto return_address = read_record<ReturnAddressRecord>(id);
    if (return_address.kind == ReturnAddressRecord::kJit)
      return {.jit_location =
                  memory_.read<runtimes::JitLocation>(get_payload_address<ReturnAddressRecord>(id))};
    std::string function;
    std::string handle_type;
    if (return_address.kind == ReturnAddressRecord::kContract)
      std::istringstream(
          memory_.read_bytes(get_payload_address<ReturnAddressRecord>(id), PATH_MAX).c_str()) >>
          function >> handle_type;  // NOLINT(readability-redundant-string-cstr): truncates at the first null
    const auto module = read_record<ModuleRecord>(return_address.module_id);
    const size_t build_id_bytes = std::min<size_t>(module.build_id_bytes, module.build_id.size());
    return {.path = memory_.read_bytes(get_payload_address<ModuleRecord>(return_address.module_id),
                                       std::min<size_t>(module.path_bytes, PATH_MAX)),
            .build_id = {module.build_id.begin(), module.build_id.begin() + build_id_bytes},
            .offset = return_address.offset,
            .in_eval_loop = return_address.in_eval_loop != 0,
            .function = function,
            .handle_type = handle_type};
  }

  [[nodiscard]] cpython::CodeFields read_code_fields(DepotId id) const {
    const auto code = read_record<CodeRecord>(id);
    const uint64_t name_address = get_payload_address<CodeRecord>(id);
    return {.name = {name_address, code.name_bytes, code.name_width},
            .file = {name_address + code.name_bytes, code.file_bytes, code.file_width},
            .line_table = {name_address + code.name_bytes + code.file_bytes, code.line_table_bytes},
            .first_line = code.first_line,
            .first_traceable = code.first_traceable};
  }

 private:
  const Memory& memory_;
  uint64_t depot_address_;
};

void read_native_frames(const DepotReader& depot, DepotId id, RawStack& stack) {
  const auto header = depot.read_record<NativeStackRecord>(id);
  stack.truncated = id == 0 || header.truncated != 0;
  if (id != 0) stack.intercepted_function = header.function;
  bool has_gap = false;
  for (const DepotId return_address_id :
       depot.read_items<NativeStackRecord, DepotId>(id, header.frame_count)) {
    if (return_address_id == 0) {
      has_gap = true;
      continue;
    }
    stack.native_frames.push_back(depot.read_native_frame(return_address_id));
    stack.native_frames.back().after_gap = std::exchange(has_gap, false);
  }
}

void read_managed_frames(const HeapReader& heap, const DepotReader& depot, DepotId id, RawStack& stack) {
  const cpython::Layout* layout = heap.get_python_layout();
  while (layout != nullptr && id != 0 && stack.managed_frames.size() < kMaxChainedFrames) {
    const auto location = depot.read_record<LocationRecord>(id);
    const auto header = depot.read_record<ActivationRecord>(location.activation_id);
    auto frames =
        depot.read_items<ActivationRecord, ManagedFrame>(location.activation_id, header.frame_count);
    if (frames.empty()) break;
    frames.front() = frames.front().with_position(location.position);
    for (const ManagedFrame& frame : frames) {
      stack.managed_frames.push_back(read_python_frame(
          heap.get_memory(), *layout, depot.read_code_fields(frame.get_code_id()), frame.get_position()));
      stack.managed_frames.back().is_entry_frame = frame.is_entry_frame();
      stack.managed_frames.back().after_gap = frame.is_after_gap();
    }
    stack.truncated = stack.truncated || header.truncated != 0;
    stack.in_weak_callback = stack.in_weak_callback || header.in_weak_callback != 0;
    id = header.caller_location_id;
  }
}

}  // namespace

WatchedSite make_watched_site(const HeapReader& heap, CallSiteInfo allocation_site,
                              std::optional<size_t> refcount_offset) {
  return {WatchedSite::compute_native_key(heap.get_memory(), heap.get_address_map().get_depot_address(),
                                          allocation_site.get_native_stack_id()),
          DepotReader(heap).read_record<LocationRecord>(allocation_site.get_managed_location_id()).position,
          refcount_offset};
}

RawStack read_recorded_stack(const HeapReader& heap, CallSiteInfo call_site) {
  const DepotReader depot(heap);
  RawStack stack;
  read_native_frames(depot, call_site.get_native_stack_id(), stack);
  read_managed_frames(heap, depot, call_site.get_managed_location_id(), stack);
  return stack;
}

}  // namespace whofreed::target
