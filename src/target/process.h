// The readers of one live process or core file, with or without an agent. Each is created on first use.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "target/heap_reader.h"
#include "target/mappings.h"
#include "target/process_identity.h"
#include "target/symbolizer.h"
#include "target/unwinder.h"

namespace whofreed::target {

class Process {
 public:
  // `read_mappings` is called lazily, because a repeat of a known finding does not need the mappings. If
  // `address_map` has no agent state, this searches the mappings for an agent, and then for a CPython
  // interpreter.
  Process(ProcessIdentity identity, const Memory& memory, std::function<Mappings()> read_mappings,
          protocol::AddressMap address_map, Symbolizer& symbolizer);
  // `maps_descriptor` must refer to the /proc/PID/maps file of a live process.
  Process(pid_t pid, const Memory& memory, int maps_descriptor, protocol::AddressMap address_map,
          Symbolizer& symbolizer);

  [[nodiscard]] pid_t get_id() const { return identity_.id; }
  [[nodiscard]] const std::string& get_program() const { return identity_.program; }
  [[nodiscard]] bool is_live() const { return identity_.is_live; }
  [[nodiscard]] const ProcessIdentity& get_identity() const { return identity_; }
  [[nodiscard]] const HeapReader& get_heap() const { return *heap_; }
  [[nodiscard]] Symbolizer& get_symbolizer() const { return symbolizer_; }
  const Mappings& get_mappings();
  Unwinder& get_unwinder();
  const std::vector<Module>& get_modules() { return get_unwinder().get_modules(); }

 private:
  ProcessIdentity identity_;
  std::optional<HeapReader> heap_;
  std::function<Mappings()> read_mappings_;
  Symbolizer& symbolizer_;
  std::optional<Mappings> mappings_;
  std::optional<Unwinder> unwinder_;
};

}  // namespace whofreed::target
