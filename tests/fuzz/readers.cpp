// A libFuzzer target for the project's parsers. The first input byte selects an entry of kFuzzTargets.
#include <array>
#include <csignal>
#include <cstring>
#include <stdexcept>

#include "arch/eh_frame.h"
#include "contracts/contracts.h"
#include "diagnose/classify/classify_message.h"
#include "diagnose/classify/classify_signal.h"
#include "report/formats.h"
#include "runtimes/cpython/layout.h"
#include "runtimes/cpython/lines.h"
#include "runtimes/cpython/supervisor/python_frames.h"
#include "runtimes/dotnet/supervisor/portable_pdb.h"
#include "runtimes/jvm/supervisor/jvm_frames.h"
#include "target/recorded_stacks.h"

namespace whofreed {
namespace {

// Repeats the input across the address space, so that every pointer in it resolves to input bytes.
class TiledMemory final : public target::Memory {
 public:
  explicit TiledMemory(std::string_view bytes) : bytes_(bytes) {}

  size_t copy_bytes(uint64_t address, std::span<std::byte> destination) const override {
    constexpr size_t kMaxReadLength = 4096;
    const size_t byte_count = std::min(destination.size(), kMaxReadLength);
    for (size_t copied_bytes = 0, chunk_size = 0; copied_bytes < byte_count; copied_bytes += chunk_size) {
      const size_t offset = (address + copied_bytes) % bytes_.size();
      chunk_size = std::min(byte_count - copied_bytes, bytes_.size() - offset);
      std::memcpy(&destination[copied_bytes], &bytes_[offset], chunk_size);
    }
    return byte_count;
  }

 private:
  std::string_view bytes_;
};

void fuzz_heap_reader(std::string_view bytes) {
  const TiledMemory memory(bytes);
  const target::HeapReader heap(memory, protocol::AddressMap{protocol::AddressMap::kMinBase});
  protocol::Message message{.type = protocol::MessageType::kInvalidFree,
                            .signal = {.number = SIGSEGV, .code = SEGV_MAPERR}};
  message.address = message.signal.address =
      heap.get_address_map().get_slots_address() + (memory.read<uint64_t>(0) % (4 * protocol::kWindowBytes));
  diagnose::classify_message(heap, message, message.signal);
  diagnose::classify_fault(heap, message.signal);
  target::read_recorded_stack(heap, memory.read<protocol::CallSiteInfo>(8));
}

void fuzz_eh_frame_parser(std::string_view bytes) {
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  const arch::EhFrameTable table(start, {start, bytes.size()});
  std::array<protocol::Range, 4> function_ranges{};
  table.find_function_ranges(start + 110, function_ranges);
  static_cast<void>(table.find_rule(start + 110));
}

void fuzz_python_frame_reader(std::string_view bytes) {
  const auto selector = static_cast<uint8_t>(bytes.front());
  target::read_python_stack(TiledMemory(bytes), cpython::kLayouts.at(selector % cpython::kLayouts.size()), 1,
                            8);
  cpython::find_handler_stack_depth(bytes, selector);
}

void fuzz_java_frame_reader(std::string_view bytes) {
  const TiledMemory memory(bytes);
  const auto layout = memory.read<jvm::Layout>(0);
  if (const auto code = jvm::describe_code(memory, layout, memory.read<uint64_t>(1)))
    target::symbolize_java_frames(memory, layout, code->location);
  target::symbolize_java_frames(memory, layout, memory.read<runtimes::JitLocation>(2));
}

void fuzz_portable_pdb_reader(std::string_view bytes) {
  static_cast<void>(target::PortablePdb(std::string(bytes)).find_source_line(0x06000001, 9));
}

void fuzz_report_parser(std::string_view bytes) {
  const Report report = report_from_json(bytes);
  for (const report::Format& format : report::kFormats) format.render(report, {});
}

void fuzz_contract_parser(std::string_view bytes) {
  contracts::encode_contracts(contracts::parse_contracts(bytes, "fuzz"), true);
}

}  // namespace
}  // namespace whofreed

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace whofreed;
  constexpr std::array kFuzzTargets{
      fuzz_heap_reader,         fuzz_eh_frame_parser, fuzz_python_frame_reader, fuzz_java_frame_reader,
      fuzz_portable_pdb_reader, fuzz_report_parser,   fuzz_contract_parser};
  if (size < 2) return 0;
  try {
    kFuzzTargets.at(static_cast<uint8_t>(data[0]) % kFuzzTargets.size())({data + 1, size - 1});
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): invalid input is expected to throw
  }
  return 0;
}
