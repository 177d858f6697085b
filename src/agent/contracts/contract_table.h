// Parses the contracts that the supervisor sent, and finds their functions by name.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "protocol/contract_encoding.h"

namespace whofreed::agent::contracts {

using protocol::ContractToken;

struct HandleType {
  std::string_view name;
  std::string_view table_getter_name;
  const HandleType* owner_type = nullptr;
  bool is_refcounted = false;   // a release may leave the handle alive
  bool is_memory_only = false;  // a release has no effect other than freeing memory
};

struct Function {
  std::string_view name;
  const HandleType* type = nullptr;
  ContractToken role = ContractToken::kNone;
  uint8_t handle_argument = 0;  // 1-based, or 0 if there is none
  uint8_t length_argument = 0;
  uint16_t table_index = 0;  // in the function table of `type`
};

// The tables point into `encoded_contracts`, which must outlive them.
void load_contracts(std::string_view encoded_contracts);
std::span<const Function> get_functions();
// Prefers an exact match of `name` to a prefix match. Returns null if there is neither.
const Function* find_function(const char* name);

}  // namespace whofreed::agent::contracts
