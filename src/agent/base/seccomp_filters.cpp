#include "agent/base/seccomp_filters.h"

#include <linux/seccomp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <utility>

#include "agent/base/bpf_interpreter.h"
#include "agent/base/local_memory.h"
#include "agent/base/process.h"
#include "arch/system_call.h"

namespace whofreed::agent::inline base::seccomp {
namespace {

constexpr size_t kMaxFilterCount = 1024;
// The kernel's limit for the filters of one thread.
constexpr size_t kMaxInstructionCount = 32'768;

struct Filter {
  std::span<const sock_filter> program;
  bool applies_to_all_threads = false;
  bool is_of_vfork_child = false;
  std::atomic<bool> is_active = false;
};

// Append-only, so that evaluation needs no lock.
struct FilterTable {
  std::atomic<size_t> filter_count = 0;
  std::atomic<size_t> instruction_count = 0;
  std::array<Filter, kMaxFilterCount> filters;
  std::array<sock_filter, kMaxInstructionCount> instructions{};
};
constinit FilterTable filter_table;

constinit thread_local uint64_t thread_filter_mask = ~uint64_t{0};

// As above, for the filters of a vfork child, which shares its parent's thread-local storage.
constinit thread_local uint64_t vfork_filter_mask = 0;

uint64_t to_filter_bit(size_t filter_index) { return uint64_t{1} << (filter_index % 64); }

Verdict to_verdict(uint32_t return_value) {
  const uint32_t action = return_value & SECCOMP_RET_ACTION_FULL;
  if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG) return Verdict::kAllow;
  return action == SECCOMP_RET_ERRNO ? Verdict::kError : Verdict::kFatal;
}

// A thread's CPU clock id encodes the thread id that glibc has cached.
long get_cached_thread_id() {
  clockid_t clock_id = 0;
  pthread_getcpuclockid(pthread_self(), &clock_id);
  return ~(clock_id >> 3);
}

std::optional<long> replace_denied_call(long number, const std::array<long, 6>& arguments) {
  const Verdict verdict = evaluate_call({number, arguments});
  if (verdict == Verdict::kAllow) return std::nullopt;
  if (number == SYS_getpid) return process.pid;
  if (number == SYS_gettid) return get_cached_thread_id();
  return verdict == Verdict::kFatal ? std::optional<long>(-ENOSYS) : std::nullopt;
}

}  // namespace

Verdict evaluate_call(const SystemCall& call) {
  const seccomp_data data{.nr = static_cast<int>(call.number),
                          .arch = arch::kAuditArchitecture,
                          .instruction_pointer = reinterpret_cast<uintptr_t>(&evaluate_call),
                          .args = {}};
  auto words = std::bit_cast<std::array<uint32_t, sizeof data / sizeof(uint32_t)>>(data);
  std::memcpy(&words[offsetof(seccomp_data, args) / sizeof(uint32_t)], call.arguments.data(),
              sizeof data.args);
  Verdict verdict = Verdict::kAllow;
  for (size_t i = 0; i < std::min(filter_table.filter_count.load(), kMaxFilterCount); ++i) {
    const Filter& filter = filter_table.filters[i];
    const uint64_t filter_mask = filter.is_of_vfork_child ? vfork_filter_mask : thread_filter_mask;
    if (filter.is_active && (filter.applies_to_all_threads || (filter_mask & to_filter_bit(i)) != 0))
      verdict = std::max(verdict, to_verdict(run_bpf_program(filter.program, words)));
  }
  return verdict;
}

size_t add_filter(std::span<const sock_filter> program, bool applies_to_all_threads) {
  const size_t filter_index = std::min(filter_table.filter_count++, kMaxFilterCount - 1);
  const size_t first_instruction = filter_table.instruction_count.fetch_add(program.size());
  Filter& filter = filter_table.filters[filter_index];
  // A filter that does not fit is recorded as an empty program, which denies every call.
  if (filter_index < kMaxFilterCount - 1 && first_instruction + program.size() <= kMaxInstructionCount) {
    sock_filter* copy = filter_table.instructions.data() + first_instruction;
    safe_copy_bytes(reinterpret_cast<char*>(copy), reinterpret_cast<uintptr_t>(program.data()),
                    program.size_bytes());
    filter.program = {copy, program.size()};
  }
  filter.is_of_vfork_child = is_vfork_child();
  filter.applies_to_all_threads = applies_to_all_threads && !filter.is_of_vfork_child;
  if (filter.is_of_vfork_child) vfork_filter_mask |= to_filter_bit(filter_index);
  thread_filter_mask |= to_filter_bit(filter_index);
  filter.is_active = true;
  arch::system_call_hook = replace_denied_call;
  return filter_index;
}

size_t add_strict_mode_filter() {
  static constexpr auto kProgram = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_read, 4, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_write, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigreturn, 1, 0),
      BPF_STMT(BPF_RET, SECCOMP_RET_KILL_THREAD),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  });
  return add_filter(kProgram, false);
}

void set_filter_active(size_t filter_index, bool is_active) {
  filter_table.filters[filter_index].is_active = is_active;
}

ScopedVforkFilterRemoval::ScopedVforkFilterRemoval() : removed_mask_(std::exchange(vfork_filter_mask, 0)) {}
ScopedVforkFilterRemoval::~ScopedVforkFilterRemoval() { vfork_filter_mask = removed_mask_; }

uint64_t get_thread_filter_mask() { return thread_filter_mask; }
void set_thread_filter_mask(uint64_t filter_mask) { thread_filter_mask = filter_mask; }

}  // namespace whofreed::agent::inline base::seccomp
