// Unwinds the stack of a stopped or blocked thread with libdw.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "arch/registers.h"
#include "target/jit_reader.h"
#include "target/mappings.h"
#include "target/memory.h"
#include "target/module_symbols.h"
#include "target/thread_sample.h"

namespace whofreed::target {

struct UnwoundFrame {
  uint64_t pc = 0;  // within the call instruction, except in the innermost frame
  std::string path;
  uint64_t offset = 0;
  uint64_t sp = 0;
  bool interrupted = false;            // the innermost frame, or one interrupted by a signal
  runtimes::JitLocation jit_location;  // set if `path` is empty
};

struct Module {
  std::string path;
  protocol::Range range;
};

class Unwinder {
 public:
  static constexpr size_t kMaxFrameCount = 1024;

  Unwinder(const Memory& memory, const Mappings& mappings);
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder() = default;

  // Both return at most kMaxFrameCount frames, innermost first.
  std::vector<UnwoundFrame> unwind_thread(const ThreadSample& thread);
  std::vector<UnwoundFrame> unwind_stack(arch::Registers registers);
  UnwoundFrame locate_address(uint64_t pc);
  [[nodiscard]] const std::vector<Module>& get_modules() const { return modules_; }
  // Returns the first result of JitReader::symbolize_location among the runtimes in the process.
  std::optional<std::vector<Frame>> symbolize_jit_location(const runtimes::JitLocation& location);

 private:
  void report_modules();
  // For a thread that was sampled through /proc, which provides only the stack pointer and the program
  // counter.
  std::vector<UnwoundFrame> unwind_without_frame_pointer(arch::Registers registers);
  void unwind_module_frames();
  [[nodiscard]] runtimes::JitCode describe_jit_code(uint64_t pc) const;
  bool unwind_jit_frame();

  static const Dwfl_Callbacks kCallbacks;

  const Memory& memory_;
  const Mappings& mappings_;
  std::list<std::string> images_;
  DwflHandle session_;
  arch::Registers registers_;
  std::vector<UnwoundFrame> frames_;

  std::vector<Module> modules_;
  std::vector<std::unique_ptr<JitReader>> jit_readers_;
  bool reached_jit_code_ = false;
};

}  // namespace whofreed::target
