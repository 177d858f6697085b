// Parses and encodes handle contracts: the functions of a C library that create, use and release each type.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace whofreed::contracts {

struct ContractFunction {
  std::string name;
  unsigned handle_argument_index = 0;  // 1-based
  unsigned length_argument_index = 0;  // 1-based; 0 unless the argument is an array of handles
};

struct HandleContract {
  std::string type;
  std::string table_name;
  std::string owner_type;
  bool is_refcounted = false;
  bool is_memory_only = false;
  std::vector<ContractFunction> create_functions;
  std::vector<ContractFunction> memory_only_create_functions;
  std::vector<ContractFunction> release_functions;
  std::vector<ContractFunction> immediate_release_functions;
  std::vector<ContractFunction> use_functions;
  std::vector<ContractFunction> effectful_use_functions;
};

// Throws std::runtime_error with `path`, the line and the cause.
std::vector<HandleContract> parse_contracts(std::string_view text, const std::string& path);
// Returns the contracts in `paths`, which take precedence, followed by the built-in contracts.
std::vector<HandleContract> load_contracts(const std::vector<std::string>& paths);
// Serializes `handles` for the agent. Only the shield needs `include_uses`.
std::string encode_contracts(const std::vector<HandleContract>& handles, bool include_uses);

}  // namespace whofreed::contracts
