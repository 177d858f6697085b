// Reads the agent's block metadata and event logs from the target's memory.
#pragma once

#include <optional>
#include <vector>

#include "protocol/address_map.h"
#include "protocol/process_state.h"
#include "runtimes/cpython/structs.h"
#include "target/memory.h"

namespace whofreed::target {

struct Block {
  protocol::Range range{};
  protocol::Range slot{};  // the span slot or page slot that contains `range`
  protocol::CallSiteInfo allocation_site;
  protocol::CallSiteInfo free_site;
  uint16_t checksum = 0;
  uint16_t label = 0;
  uint8_t context = 0;
  bool is_freed = false;
  bool is_recovered = false;
  bool in_span = false;
  uint64_t contents_address = 0;  // where the contents can be read, or 0 if they were discarded
  // A slot has one more canary, in its last word.
  protocol::Range leading_canary{};
  protocol::Range trailing_canary{};
  bool is_end_guard_removed = false;

  [[nodiscard]] int64_t compute_offset(uint64_t address) const {
    return static_cast<int64_t>(address - range.start);
  }
};

class HeapReader {
 public:
  // Throws if the agent at `address_map` has another protocol version.
  HeapReader(const Memory& memory, protocol::AddressMap address_map);
  // For a process without an agent, which has no blocks.
  HeapReader(const Memory& memory, const protocol::Interpreter& python);

  [[nodiscard]] bool has_agent() const { return header_.magic == protocol::StateHeader::kMagic; }
  // Returns null unless the process has an interpreter with a known layout.
  [[nodiscard]] const cpython::Layout* get_python_layout() const { return python_layout_; }

  [[nodiscard]] const Memory& get_memory() const { return memory_; }
  [[nodiscard]] const protocol::AddressMap& get_address_map() const { return address_map_; }
  [[nodiscard]] const protocol::StateHeader& get_header() const { return header_; }

  // Returns the block whose slot contains `address`.
  [[nodiscard]] std::optional<Block> find_block(uint64_t address) const;

  // Returns the blocks for which (start / kBlockAlignment) % `modulus` equals `residue`: the candidates for a
  // PointerTag or a FillPattern.
  [[nodiscard]] std::vector<Block> find_blocks_by_residue(uint64_t residue, uint64_t modulus) const;

  [[nodiscard]] std::string read_label(uint16_t label_index) const;
  // Returns an empty string if `id` is 0.
  [[nodiscard]] std::string read_depot_string(protocol::DepotId id) const;
  // Returns at most the first kPoisonedBytes of `block`.
  [[nodiscard]] std::vector<uint64_t> read_poisoned_words(const Block& block) const;

  // Returns the events newest first.
  [[nodiscard]] std::vector<protocol::MappingEvent> read_mapping_events() const;

  [[nodiscard]] std::vector<protocol::StackFrameRecord> read_stack_frame_records() const;

  // Returns the events oldest first.
  [[nodiscard]] std::vector<protocol::RefcountEvent> read_refcount_events() const;
  [[nodiscard]] std::vector<protocol::RefcountDelta> read_refcount_deltas() const;

 private:
  template <class T>
  [[nodiscard]] std::vector<T> read_ring(size_t offset, size_t capacity, uint64_t total_count) const;
  [[nodiscard]] std::optional<Block> find_slot_block(uint64_t address) const;
  [[nodiscard]] std::optional<Block> find_page_block(uint64_t address) const;

  const Memory& memory_;
  protocol::AddressMap address_map_;
  protocol::StateHeader header_;
  const cpython::Layout* python_layout_;
};

}  // namespace whofreed::target
