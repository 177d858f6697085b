#include "agent/gpu/interceptor.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "agent/base/lock.h"
#include "agent/gpu/record_log.h"
#include "agent/stacks/capture.h"
#include "agent/stacks/stack_depot.h"

namespace whofreed::agent::gpu {
namespace {

constexpr size_t kStubCount = 512;

struct BindingTable {
  std::array<Binding, kStubCount> bindings;
  size_t count;
};
constinit BindingTable table{};

template <size_t>
using IndexedWord = Word;

template <class Indices>
struct Signature;

template <size_t... kIndices>
struct Signature<std::index_sequence<kIndices...>> {
  using Function = Word (*)(IndexedWord<kIndices>...);

  template <size_t kStubIndex>
  static Word run_stub(IndexedWord<kIndices>... arguments) {
    const Binding& binding = table.bindings[kStubIndex];
    return binding.interceptor->handler({binding, arch::get_caller(), {arguments...}});
  }
};
using StubSignature = Signature<std::make_index_sequence<Call::kMaxArgumentCount>>;

constexpr auto kStubs = []<size_t... kStubIndices>(std::index_sequence<kStubIndices...>) {
  return std::to_array<StubSignature::Function>({StubSignature::run_stub<kStubIndices>...});
}(std::make_index_sequence<kStubCount>());

}  // namespace

Word Call::forward() const {
  return std::apply(reinterpret_cast<StubSignature::Function>(binding.target), arguments);
}

void Call::log(GpuRecord record, std::span<const protocol::GpuPointer> pointers) const {
  record.function_name = binding.function_name;
  record.framework = binding.framework;
  append_record(record, pointers);
}

protocol::CallSiteInfo Call::capture_call_site() const {
  ThreadState* thread = get_or_create_thread_state();
  if (thread == nullptr) return {};
  return stacks::capture_call_site(*thread, caller, protocol::InterceptedFunction::kUnnamed).info;
}

Word make_thread_stream(Word stream) {
  const ThreadState* thread = get_or_create_thread_state();
  return stream |
         (Word{thread == nullptr ? uint16_t{UINT16_MAX} : thread->number} << protocol::kStreamThreadShift);
}

Word bind_interceptor(Binding binding) {
  binding.function_name = stacks::depot::insert_string(binding.interceptor->name);
  const Lock lock(LockId::kGpu);
  const auto get_key = [](const Binding& entry) {
    return std::tuple(entry.interceptor, entry.target, entry.has_per_thread_default_stream);
  };
  const std::span bound(table.bindings.data(), table.count);
  const size_t index = std::ranges::find(bound, get_key(binding), get_key) - bound.begin();
  if (index == kStubCount) {
    // A synchronization that goes unobserved would cause false positives.
    disable_log();
    return binding.target;
  }
  if (index == table.count) table.bindings[table.count++] = binding;
  return reinterpret_cast<Word>(kStubs[index]);
}

bool is_interceptor_stub(Word address) {
  return std::ranges::contains(kStubs, reinterpret_cast<StubSignature::Function>(address));
}

const Interceptor* find_interceptor(std::span<const Interceptor> interceptors, std::string_view name) {
  const auto found = std::ranges::find(interceptors, name, &Interceptor::name);
  return found == interceptors.end() ? nullptr : &*found;
}

}  // namespace whofreed::agent::gpu
