#include "agent/gpu/record_log.h"

#include <algorithm>
#include <atomic>

#include "agent/base/lock.h"
#include "agent/base/process.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::gpu {
namespace {

using protocol::GpuLog;

struct Writer {
  GpuLog log;
  uint64_t read_bytes;  // a lower bound: the supervisor also polls the log
  pid_t owner_pid;      // 0 until the first record
  bool is_disabled;
};
constinit Writer writer{};

void wait_for_reader() {
  supervisor_client::send_request(protocol::MessageType::kGpuRecords,
                                  reinterpret_cast<uintptr_t>(&writer.log));
  writer.read_bytes = writer.log.written_bytes;
}

// Neither CUDA nor OpenCL works in the child of a process that has used it.
bool is_writable() {
  return process.is_supervised && !writer.is_disabled &&
         (writer.owner_pid == 0 || writer.owner_pid == process.pid);
}

uint64_t write_bytes(uint64_t position, std::span<const std::byte> bytes) {
  const size_t offset = position % GpuLog::kCapacity;
  const size_t head_size = std::min(bytes.size(), GpuLog::kCapacity - offset);
  std::ranges::copy(bytes.first(head_size), writer.log.bytes.begin() + offset);
  std::ranges::copy(bytes.subspan(head_size), writer.log.bytes.begin());
  return position + bytes.size();
}

}  // namespace

void append_record(protocol::GpuRecord record, std::span<const protocol::GpuPointer> pointers) {
  record.label_index = process.label_index;
  record.pointer_count = static_cast<uint8_t>(pointers.size());
  const Lock lock(LockId::kGpu);
  if (!is_writable()) return;
  uint64_t position = writer.log.written_bytes;
  // The first request tells the supervisor where the log is.
  if (std::exchange(writer.owner_pid, process.pid) == 0 ||
      position + sizeof record + pointers.size_bytes() - writer.read_bytes > GpuLog::kCapacity) {
    wait_for_reader();
  }
  position = write_bytes(position, std::as_bytes(std::span(&record, 1)));
  position = write_bytes(position, std::as_bytes(pointers));
  std::atomic_ref(writer.log.written_bytes).store(position, std::memory_order_release);
}

void flush_log() {
  if (Lock::is_any_held_by_current_thread() || is_vfork_child()) return;
  const Lock lock(LockId::kGpu);
  if (is_writable() && writer.read_bytes != writer.log.written_bytes) wait_for_reader();
}

void disable_log() {
  writer.is_disabled = true;
  supervisor_client::report_coverage_gap(protocol::CoverageGap::kGpuInterceptorLimit);
}

}  // namespace whofreed::agent::gpu
