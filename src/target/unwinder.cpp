#include "target/unwinder.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "arch/call_frame.h"
#include "arch/instruction.h"
#include "runtimes/runtime_modules.h"
#include "target/elf_file.h"
#include "target/runtime_support.h"

namespace whofreed::target {
namespace {

constexpr std::string_view kVdsoPath = "[vdso]";
constexpr pid_t kDummyThreadId = 1;

// Reconstructs the ELF image of a module that has no file: the vDSO, or a library that was deleted after
// loading, as JNA's is.
std::string read_module_image(const Memory& memory, uint64_t start, uint64_t size) {
  constexpr uint64_t kMaxImageBytes = uint64_t{256} << 20;
  auto header = memory.read<Elf64_Ehdr>(start);
  const auto segments = memory.read_array<Elf64_Phdr>(start + header.e_phoff, header.e_phnum);
  const auto first_segment = std::ranges::find(segments, Elf64_Word{PT_LOAD}, &Elf64_Phdr::p_type);
  std::string image(std::clamp<uint64_t>(size, sizeof header, kMaxImageBytes), '\0');
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD || segment.p_offset >= image.size()) continue;
    const auto destination = std::as_writable_bytes(std::span(image)).subspan(segment.p_offset);
    memory.copy_bytes(start + (segment.p_vaddr - first_segment->p_vaddr),
                      destination.first(std::min(segment.p_filesz, destination.size())));
  }
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  std::memcpy(image.data(), &header, sizeof header);
  return image;
}

// Unwinding needs only .eh_frame, and opening a debug file can be slow.
int skip_debug_file_lookup(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/,
                           Dwarf_Addr /*base*/, const char* /*file*/, const char* /*link*/, GElf_Word /*crc*/,
                           char** /*found*/) {
  return -1;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): initialization does not run the lambda's body
const Dwfl_Callbacks Unwinder::kCallbacks{
    .find_elf =
        [](Dwfl_Module* module, void** data, const char* name, Dwarf_Addr start, char** /*file*/, Elf** elf) {
          if (std::error_code ignored; std::filesystem::is_regular_file(name, ignored))
            return open(name, O_RDONLY | O_CLOEXEC);
          auto& self = *static_cast<Unwinder*>(*data);
          Dwarf_Addr end = 0;
          dwfl_module_info(module, nullptr, nullptr, &end, nullptr, nullptr, nullptr, nullptr);
          std::string& image = self.images_.emplace_back(read_module_image(self.memory_, start, end - start));
          *elf = elf_memory(image.data(), image.size());
          return -1;
        },
    .find_debuginfo = skip_debug_file_lookup};

Unwinder::Unwinder(const Memory& memory, const Mappings& mappings)
    : memory_(memory), mappings_(mappings), session_(dwfl_begin(&kCallbacks), dwfl_end) {
  static const Dwfl_Thread_Callbacks callbacks{
      .next_thread = [](Dwfl*, void*, void**) { return pid_t{0}; },
      .get_thread =
          [](Dwfl*, pid_t, void* self, void** argument) {
            *argument = self;
            return true;
          },
      .memory_read =
          [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* self) {
            const auto bytes = std::as_writable_bytes(std::span(word, 1));
            return static_cast<Unwinder*>(self)->memory_.copy_bytes(address, bytes) == bytes.size();
          },
      .set_initial_registers =
          [](Dwfl_Thread* thread, void* self) {
            const auto& values = static_cast<Unwinder*>(self)->registers_.values;
            return dwfl_thread_state_registers(thread, 0, values.size(), values.data());
          }};
  report_modules();
  dwfl_attach_state(session_.get(), nullptr, kDummyThreadId, &callbacks, this);
  for (const RuntimeSupport* runtime : kRuntimes) {
    if (runtime->create_jit_reader == nullptr) continue;
    const auto jit_module = std::ranges::find_if(modules_, [&](const Module& module) {
      return runtime->descriptor->is_jit_module(std::filesystem::path(module.path).filename().native());
    });
    if (jit_module != modules_.end()) jit_readers_.push_back(runtime->create_jit_reader(memory, *jit_module));
  }
}

std::optional<std::vector<Frame>> Unwinder::symbolize_jit_location(const runtimes::JitLocation& location) {
  for (const std::unique_ptr<JitReader>& reader : jit_readers_) {
    if (std::optional<std::vector<Frame>> frames = reader->symbolize_location(location)) return frames;
  }
  return std::nullopt;
}

runtimes::JitCode Unwinder::describe_jit_code(uint64_t pc) const {
  for (const std::unique_ptr<JitReader>& reader : jit_readers_) {
    if (const std::optional<runtimes::JitCode> code = reader->describe_code(pc)) return *code;
  }
  return {.location = {.pc = pc}};
}

// A module is a sequence of mappings of one file that starts at file offset 0 and includes executable code.
void Unwinder::report_modules() {
  const std::vector<Mapping>& all_mappings = mappings_.get_all();
  for (size_t i = 0; i < all_mappings.size(); ++i) {
    const Mapping& first_mapping = all_mappings[i];
    if (first_mapping.file_offset != 0 ||
        (!first_mapping.path.starts_with('/') && first_mapping.path != kVdsoPath))
      continue;
    uint64_t end = first_mapping.range.end();
    bool executable = first_mapping.executable;
    for (size_t j = i + 1; j < all_mappings.size() &&
                           (all_mappings[j].path == first_mapping.path || all_mappings[j].path.empty());
         ++j) {
      if (all_mappings[j].path.empty()) continue;
      // Some linkers place several segments in the first page of the file.
      if (all_mappings[j].file_offset == 0 && all_mappings[j].range.start != end) break;
      end = all_mappings[j].range.end();
      executable = executable || all_mappings[j].executable;
      i = j;
    }
    const bool is_jit_mapping =
        runtimes::matches_any_runtime(&runtimes::Descriptor::is_jit_mapping, first_mapping.path);
    Dwfl_Module* module =
        executable && !is_jit_mapping
            ? dwfl_report_module(session_.get(), first_mapping.path.c_str(), first_mapping.range.start, end)
            : nullptr;
    if (module == nullptr) continue;
    modules_.push_back({first_mapping.path, {first_mapping.range.start, end - first_mapping.range.start}});
    void** data = nullptr;
    dwfl_module_info(module, &data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    *data = this;
  }
  dwfl_report_end(session_.get(), nullptr, nullptr);
}

UnwoundFrame Unwinder::locate_address(uint64_t pc) {
  Dwfl_Module* module = dwfl_addrmodule(session_.get(), pc);
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  const char* path = dwfl_module_info(module, nullptr, &start, &end, nullptr, nullptr, nullptr, nullptr);
  if (path == nullptr || pc < start || pc >= end) return {.pc = pc};
  GElf_Addr bias = 0;
  if (dwfl_module_getelf(module, &bias) == nullptr) bias = start;
  return {pc, path == kVdsoPath ? "linux-vdso.so.1" : path, pc - bias};
}

std::vector<UnwoundFrame> Unwinder::unwind_thread(const ThreadSample& thread) {
  if (!thread.has_stack_pointer()) return {};
  return thread.has_all_registers ? unwind_stack(thread.registers)
                                  : unwind_without_frame_pointer(thread.registers);
}

std::vector<UnwoundFrame> Unwinder::unwind_stack(arch::Registers registers) {
  frames_.clear();
  // After a call through an invalid pointer, the callee has not executed any instruction.
  if (const Mapping* code_mapping = mappings_.find_mapping(registers.get_pc());
      code_mapping == nullptr || !code_mapping->executable) {
    frames_.push_back({.pc = registers.get_pc()});
    registers = arch::unwind_function_entry(memory_, registers);
  }
  registers_ = registers;
  // libdw unwinds the frames in modules, and unwind_jit_frame the JIT frames between them.
  for (bool has_caller = true; has_caller && frames_.size() < kMaxFrameCount;
       has_caller = reached_jit_code_ && unwind_jit_frame()) {
    reached_jit_code_ = locate_address(registers_.get_pc()).path.empty();
    if (!reached_jit_code_) unwind_module_frames();
  }
  return std::move(frames_);
}

// On reaching JIT code, sets `reached_jit_code_` and leaves that frame's registers in `registers_`.
void Unwinder::unwind_module_frames() {
  const auto on_frame = [](Dwfl_Frame* frame, void* argument) -> int {
    auto& self = *static_cast<Unwinder*>(argument);
    Dwarf_Addr pc = 0;
    bool interrupted = false;
    if (!dwfl_frame_pc(frame, &pc, &interrupted)) return DWARF_CB_ABORT;
    pc -= interrupted ? 0 : 1;
    const Mapping* code_mapping = self.mappings_.find_mapping(pc);
    if (code_mapping == nullptr || !code_mapping->executable) return DWARF_CB_ABORT;
    UnwoundFrame unwound = self.locate_address(pc);
    unwound.interrupted = interrupted;
    dwfl_frame_reg(frame, arch::kStackPointer, &unwound.sp);
    if (unwound.path.empty()) {
      self.reached_jit_code_ = true;
      self.registers_ = {};
      self.registers_.values[arch::kProgramCounter] = pc;
      self.registers_.values[arch::kStackPointer] = unwound.sp;
      dwfl_frame_reg(frame, arch::kFramePointer, &self.registers_.values[arch::kFramePointer]);
      return DWARF_CB_ABORT;
    }
    self.frames_.push_back(std::move(unwound));
    return self.frames_.size() < kMaxFrameCount ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  dwfl_getthread_frames(session_.get(), kDummyThreadId, on_frame, this);
}

// Appends the JIT frame at `registers_` to `frames_`, and returns whether it has a caller.
bool Unwinder::unwind_jit_frame() {
  using arch::UnwindRule;
  runtimes::JitCode jit_code = describe_jit_code(registers_.get_pc());
  const uint64_t fp = registers_.values[arch::kFramePointer];
  const uint64_t cfa = (jit_code.rule.get_cfa_base() == UnwindRule::kSpRelative ? registers_.get_sp() : fp) +
                       (jit_code.rule.get_offset_words() * arch::kWordSize);
  const bool is_interpreted = jit_code.rule.get_cfa_base() == UnwindRule::kInterpreted;
  if (is_interpreted)
    jit_code.location = {memory_.read<uint64_t>(fp - jit_code.interpreted_layout->bytecode_offset),
                         memory_.read<uint64_t>(fp - jit_code.interpreted_layout->method_offset)};
  frames_.push_back(
      {.pc = registers_.get_pc(), .sp = registers_.get_sp(), .jit_location = jit_code.location});
  const auto [saved_fp, return_address] =
      memory_.read<arch::FrameRecord>(arch::get_frame_record_address(cfa));
  const Mapping* caller_mapping = mappings_.find_mapping(return_address);
  if (cfa <= registers_.get_sp() || caller_mapping == nullptr || !caller_mapping->executable) return false;
  registers_.values[arch::kProgramCounter] = return_address - 1;
  registers_.values[arch::kStackPointer] =
      is_interpreted ? memory_.read<uint64_t>(fp - jit_code.interpreted_layout->caller_sp_offset) : cfa;
  registers_.values[arch::kFramePointer] = saved_fp;
  return true;
}

// If no callee has saved the frame pointer, unwinding stops at the first frame that needs it. Its value must
// be the address of a frame record (a saved frame pointer followed by a return address) in that frame, so
// this tries each candidate and keeps the result that unwinds furthest.
std::vector<UnwoundFrame> Unwinder::unwind_without_frame_pointer(arch::Registers registers) {
  static_assert(sizeof(arch::FrameRecord) == arch::kStackAlignment);
  constexpr size_t kMaxFrameRecords = 2048;
  constexpr int kMaxGuesses = 12;
  constexpr uint64_t kMaxFunctionLength = 0x20000;
  std::vector<UnwoundFrame> best_frames = unwind_stack(registers);
  const uint64_t last_sp = best_frames.empty() ? 0 : best_frames.back().sp;
  const uint64_t start = last_sp + (-last_sp % arch::kStackAlignment);
  const uint64_t last_pc = best_frames.empty() ? 0 : best_frames.back().pc;
  const auto records = memory_.read_array<arch::FrameRecord>(start, kMaxFrameRecords);
  int guess_count = 0;
  for (size_t i = 0; start != 0 && i < records.size() && guess_count < kMaxGuesses; ++i) {
    const Mapping* code_mapping = mappings_.find_mapping(records[i].return_address);
    if (code_mapping == nullptr || !code_mapping->executable) continue;
    // Unused words of a frame can hold leftover frame records from calls to other functions.
    const uint64_t callee = arch::find_direct_callee(memory_, records[i].return_address);
    if (callee != 0 && last_pc - callee > kMaxFunctionLength) continue;
    ++guess_count;
    registers.values[arch::kFramePointer] = start + (i * sizeof(arch::FrameRecord));
    std::vector<UnwoundFrame> frames = unwind_stack(registers);
    const Mapping* stack_mapping = mappings_.find_mapping(start);
    if (!frames.empty() && frames.back().sp > best_frames.back().sp && stack_mapping != nullptr &&
        stack_mapping->range.contains(frames.back().sp))
      best_frames = std::move(frames);
  }
  return best_frames;
}

}  // namespace whofreed::target
