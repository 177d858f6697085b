#include "target/process.h"

#include "runtimes/cpython/supervisor/python_discovery.h"

namespace whofreed::target {

Process::Process(ProcessIdentity identity, const Memory& memory, std::function<Mappings()> read_mappings,
                 protocol::AddressMap address_map, Symbolizer& symbolizer)
    : identity_(std::move(identity)),
      heap_(std::in_place, memory, address_map),
      read_mappings_(std::move(read_mappings)),
      symbolizer_(symbolizer) {
  if (heap_->has_agent()) return;
  for (const Mapping& mapping : get_mappings().get_all()) {
    if (protocol::AddressMap::is_valid_base(mapping.range.start) &&
        heap_.emplace(memory, protocol::AddressMap{mapping.range.start}).has_agent())
      return;
  }
  heap_.emplace(memory, discover_python(memory, get_mappings(), get_unwinder()));
}

Process::Process(pid_t pid, const Memory& memory, int maps_descriptor, protocol::AddressMap address_map,
                 Symbolizer& symbolizer)
    : Process(
          ProcessIdentity::from_pid(pid), memory,
          [maps_descriptor] { return Mappings::from_descriptor(maps_descriptor); }, address_map, symbolizer) {
}

const Mappings& Process::get_mappings() {
  return mappings_ ? *mappings_ : mappings_.emplace(read_mappings_());
}

Unwinder& Process::get_unwinder() {
  return unwinder_ ? *unwinder_ : unwinder_.emplace(get_heap().get_memory(), get_mappings());
}

}  // namespace whofreed::target
