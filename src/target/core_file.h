// Reads a core file written by the kernel or by gdb.
#pragma once

#include <libelf.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "os/credentials.h"
#include "os/descriptor.h"
#include "target/mappings.h"
#include "target/memory.h"
#include "target/thread_sample.h"

namespace whofreed::target {

// Memory that the core omits is read from the mapped files, provided that they are unchanged.
class CoreFile final : public Memory {
 public:
  // Throws if `path` is not a core file or contains no threads. Calls set_target_credentials.
  explicit CoreFile(const std::string& path);
  size_t copy_bytes(uint64_t address, std::span<std::byte> out) const override;
  void open_backing_files() const override;

  pid_t pid = 0;
  std::string program;
  std::vector<ThreadSample> threads;  // the thread that received the signal is first
  int signal = 0;
  int signal_code = 0;
  uint64_t fault_address = 0;
  std::vector<Mapping> mappings;
  std::vector<std::string> warnings;  // one sentence per piece of missing data

 private:
  struct Segment {
    protocol::Range range;
    uint64_t offset;
  };

  void read_notes(Elf* elf, uint64_t offset, uint64_t size);
  void read_note(uint32_t type, std::string_view body);
  void read_file_note(std::string_view body);
  void verify_mapped_files();
  size_t copy_from_core(uint64_t address, std::span<std::byte> out) const;
  size_t copy_from_mapped_file(uint64_t address, std::span<std::byte> out) const;

  Descriptor file_;
  Credentials recorded_credentials_;
  std::map<uint64_t, Segment> segments_;
  std::map<uint64_t, Mapping> regions_;
  mutable std::pair<std::string, Descriptor> cached_file_;
  mutable std::map<std::string, Descriptor> backing_files_;
};

}  // namespace whofreed::target
