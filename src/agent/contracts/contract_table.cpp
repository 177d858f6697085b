#include "agent/contracts/contract_table.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <charconv>

namespace whofreed::agent::contracts {
namespace {

// Written only during startup.
struct ContractTable {
  std::array<HandleType, protocol::kMaxHandleTypes> handle_types{};
  std::array<Function, protocol::kMaxContractFunctions> functions{};
  size_t function_count = 0;
  // Indexed by the first two characters of a name. Rejects nearly every imported symbol without a search.
  std::bitset<size_t{1} << 16> known_prefixes;
};
constinit ContractTable table;

size_t compute_prefix_key(const char* name) {
  return static_cast<uint8_t>(name[0]) | (name[0] == 0 ? 0 : static_cast<uint8_t>(name[1]) << 8);
}

Function parse_function(ContractToken role, std::string_view text, const HandleType& type) {
  Function function{.type = &type, .role = role};
  if (is_use_token(role) && text.size() > 2) {
    function.handle_argument = text[0] - 'a';
    function.length_argument = text[1] - 'a';
    text.remove_prefix(2);
  }
  function.name = {text.data(), std::min(text.find(protocol::kSlotSeparator), text.size())};
  if (function.name.size() < text.size())
    std::from_chars(&text[function.name.size()] + 1, text.data() + text.size(), function.table_index);
  return function;
}

}  // namespace

void load_contracts(std::string_view encoded_contracts) {
  HandleType* types_end = table.handle_types.data();
  std::string_view table_getter_name;
  while (encoded_contracts.size() > 1) {
    const auto role = static_cast<ContractToken>(encoded_contracts[1]);
    encoded_contracts.remove_prefix(2);
    const std::string_view text(
        encoded_contracts.data(),
        std::min(encoded_contracts.find(protocol::kTokenSeparator), encoded_contracts.size()));
    encoded_contracts.remove_prefix(text.size());
    if (role == ContractToken::kTable) {
      table_getter_name = text;
    } else if (role == ContractToken::kType || role == ContractToken::kRefcountedType) {
      if (types_end != table.handle_types.end())
        *types_end++ = {.name = text,
                        .table_getter_name = table_getter_name,
                        .is_refcounted = role == ContractToken::kRefcountedType};
    } else if (role == ContractToken::kMemoryOnly && types_end != table.handle_types.data()) {
      types_end[-1].is_memory_only = true;
    } else if (role == ContractToken::kOwner && types_end != table.handle_types.data()) {
      const HandleType* owner_type =
          std::ranges::find(table.handle_types.data(), types_end, text, &HandleType::name);
      types_end[-1].owner_type = owner_type != types_end ? owner_type : nullptr;
    } else if (types_end != table.handle_types.data() && table.function_count < table.functions.size() &&
               !text.empty()) {
      const Function& function = table.functions[table.function_count++] =
          parse_function(role, text, types_end[-1]);
      const std::string_view name = table_getter_name.empty() ? function.name : table_getter_name;
      if (name.size() < 3) table.known_prefixes.set();
      table.known_prefixes[compute_prefix_key(name.data())] = true;
    }
  }
}

std::span<const Function> get_functions() { return {table.functions.data(), table.function_count}; }

const Function* find_function(const char* name) {
  if (!table.known_prefixes[compute_prefix_key(name)]) return nullptr;
  const std::string_view requested_name = name;
  const Function* prefix_match = nullptr;
  for (const Function& function : get_functions()) {
    if ((function.type->table_getter_name.empty() ? function.name : function.type->table_getter_name) ==
        requested_name)
      return &function;
    const bool matches_prefix = function.name.ends_with(protocol::kSuffixWildcard) &&
                                requested_name.starts_with({function.name.data(), function.name.size() - 1});
    if (matches_prefix && prefix_match == nullptr) prefix_match = &function;
  }
  return prefix_match;
}

}  // namespace whofreed::agent::contracts
