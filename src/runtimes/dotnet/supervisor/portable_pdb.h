// Reads source lines from a Portable PDB, which is ECMA-335 metadata with only the debug tables.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "target/debug_info.h"

namespace whofreed::target {

class PortablePdb {
 public:
  // If `bytes` is not a Portable PDB, find_source_line always returns nullopt.
  explicit PortablePdb(std::string bytes);
  PortablePdb(const PortablePdb&) = delete;
  PortablePdb& operator=(const PortablePdb&) = delete;
  ~PortablePdb() = default;

  // Returns the PDB id, which the matching assembly also contains.
  [[nodiscard]] std::string_view get_id() const { return id_; }
  [[nodiscard]] std::optional<SourceLine> find_source_line(uint32_t method_token, uint32_t il_offset) const;

 private:
  [[nodiscard]] std::string_view read_blob(uint32_t index) const;
  [[nodiscard]] std::string read_document_path(uint32_t row) const;

  std::string bytes_;
  std::string_view id_;
  std::string_view blobs_;
  std::string_view documents_;
  std::string_view methods_;
  size_t blob_index_bytes_ = 2;
  size_t document_index_bytes_ = 2;
  size_t document_row_bytes_ = 0;
};

}  // namespace whofreed::target
