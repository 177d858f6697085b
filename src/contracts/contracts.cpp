#include "contracts/contracts.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <utility>

#include "contracts/shipped.h"
#include "os/file_reader.h"
#include "protocol/contract_encoding.h"
#include "text/toml_table.h"

namespace whofreed::contracts {
namespace {

using protocol::ContractToken;

bool is_identifier(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

// If `text` starts with `prefix` and a decimal number, removes both, sets `number` and returns true.
bool consume_prefixed_number(std::string_view& text, char prefix, unsigned& number) {
  if (!text.starts_with(prefix)) return false;
  const char* end = std::from_chars(text.data() + 1, text.data() + text.size(), number).ptr;
  const bool has_digits = end != text.data() + 1;
  if (has_digits) text.remove_prefix(end - text.data());
  return has_digits;
}

// Parses `name`, or `name@slot` if `has_function_table`. If `is_use`, also accepts `prefix*`,
// `name(argument)` and `name(argument[length])`.
ContractFunction parse_function(const StringValue& entry, bool is_use, bool has_function_table) {
  std::string_view suffix = entry.value;
  suffix.remove_prefix(std::min(suffix.find_first_of("@*("), suffix.size()));
  const bool has_valid_name =
      is_identifier(std::string_view(entry.value).substr(0, entry.value.size() - suffix.size()));
  if (has_valid_name && is_use && suffix == "*" && !has_function_table) return {entry.value};
  unsigned slot_index = 0;
  if (consume_prefixed_number(suffix, protocol::kSlotSeparator, slot_index) != has_function_table ||
      slot_index > UINT16_MAX)
    entry.throw_error(std::format(
        "'{}': a function has a slot, as in name@12, if and only if the file has a `table`", entry.value));
  ContractFunction function{entry.value.substr(0, entry.value.size() - suffix.size()), 1};
  if (is_use && consume_prefixed_number(suffix, '(', function.handle_argument_index)) {
    const std::string_view expected_suffix =
        consume_prefixed_number(suffix, '[', function.length_argument_index) ? "])" : ")";
    suffix = suffix == expected_suffix ? "" : "?";
  }
  if (!has_valid_name || !suffix.empty())
    entry.throw_error(std::format("'{}' is not the name of a C function{}", entry.value,
                                  is_use ? ", nor prefix*, name(2) or name(2[3])" : ""));
  const unsigned checked_index =
      function.handle_argument_index == 0
          ? 0
          : std::max(function.handle_argument_index, function.length_argument_index);
  if (checked_index == 0 || checked_index > protocol::kMaxContractArguments)
    entry.throw_error(std::format("'{}': argument indices must be in the range [1, {}], got {}", entry.value,
                                  protocol::kMaxContractArguments, checked_index));
  return function;
}

std::string get_identifier(const TomlTable& table, std::string_view key) {
  const std::optional<StringValue> name = table.get_string(key);
  if (name && !is_identifier(name->value))
    name->throw_error(std::format("`{}` must be an identifier of letters, digits and underscores", key));
  return name ? name->value : "";
}

HandleContract parse_handle(const TomlTable& entry, const std::string& table_name) {
  entry.validate_keys({"type", "create", "create_memory_only", "release", "release_with_arguments", "use",
                       "use_with_effects", "owner", "counted", "memory_only"});
  const auto parse_function_list = [&](std::string_view key) {
    std::vector<ContractFunction> parsed_functions;
    for (const StringValue& text : entry.get_string_list(key))
      parsed_functions.push_back(
          parse_function(text, key == "use" || key == "use_with_effects", !table_name.empty()));
    return parsed_functions;
  };
  HandleContract handle{get_identifier(entry, "type"),
                        table_name,
                        get_identifier(entry, "owner"),
                        entry.get_bool("counted").value_or(false),
                        entry.get_bool("memory_only").value_or(false),
                        parse_function_list("create"),
                        parse_function_list("create_memory_only"),
                        parse_function_list("release"),
                        parse_function_list("release_with_arguments"),
                        parse_function_list("use"),
                        parse_function_list("use_with_effects")};
  if (handle.type.empty()) entry.throw_error("this handle has no `type`");
  if (handle.release_functions.empty() && handle.immediate_release_functions.empty())
    entry.throw_error(std::format("{} has no `release` function", handle.type));
  if (handle.is_memory_only && !handle.effectful_use_functions.empty()) {
    entry.throw_error(std::format(
        "{} has `use_with_effects`, so it cannot be `memory_only`; use `create_memory_only`", handle.type));
  }
  if (std::ranges::contains(handle.effectful_use_functions, 0U, &ContractFunction::handle_argument_index))
    entry.throw_error(std::format("`use_with_effects` of {} cannot contain a prefix*", handle.type));
  return handle;
}

}  // namespace

std::vector<HandleContract> parse_contracts(std::string_view text, const std::string& path) {
  const TomlTable root_table = TomlTable::parse(text, path);
  root_table.validate_keys({"handle", "table"});
  const std::vector<TomlTable> entries = root_table.get_table_array("handle");
  if (entries.empty()) root_table.throw_error("there is no [[handle]] in this contract");
  std::vector<HandleContract> handles;
  for (const TomlTable& entry : entries) {
    handles.push_back(parse_handle(entry, get_identifier(root_table, "table")));
    const std::string& owner_type = handles.back().owner_type;
    if (!owner_type.empty() && !std::ranges::contains(handles, owner_type, &HandleContract::type))
      entry.get_string("owner")->throw_error(
          std::format("the owner {} is not the type of an earlier handle in this file", owner_type));
  }
  return handles;
}

std::vector<HandleContract> load_contracts(const std::vector<std::string>& paths) {
  std::vector<HandleContract> handles;
  for (const std::string& path : paths)
    std::ranges::move(parse_contracts(read_file(path), path), std::back_inserter(handles));
  for (const auto& [path, text] : kShipped)
    std::ranges::move(parse_contracts(text, path), std::back_inserter(handles));
  return handles;
}

std::string encode_contracts(const std::vector<HandleContract>& handles, bool include_uses) {
  std::string encoded;
  const auto append_token = [&](ContractToken token_type, std::string_view text) {
    encoded += std::format("{}{}{}", protocol::kTokenSeparator, static_cast<char>(token_type), text);
  };
  const auto append_uses = [&](ContractToken token_type, const std::vector<ContractFunction>& functions) {
    if (!include_uses) return;
    for (const ContractFunction& function : functions)
      append_token(token_type, std::format("{:c}{:c}{}", 'a' + function.handle_argument_index,
                                           'a' + function.length_argument_index, function.name));
  };
  std::string current_table_name;
  for (const HandleContract& handle : handles) {
    if (std::exchange(current_table_name, handle.table_name) != handle.table_name)
      append_token(ContractToken::kTable, current_table_name);
    append_token(handle.is_refcounted ? ContractToken::kRefcountedType : ContractToken::kType, handle.type);
    if (include_uses && !handle.owner_type.empty()) append_token(ContractToken::kOwner, handle.owner_type);
    if (include_uses && handle.is_memory_only) append_token(ContractToken::kMemoryOnly, "");
    for (const ContractFunction& function : handle.memory_only_create_functions)
      append_token(ContractToken::kMemoryOnlyCreate, function.name);
    for (const ContractFunction& function : handle.create_functions)
      append_token(ContractToken::kCreate, function.name);
    for (const ContractFunction& function : handle.release_functions)
      append_token(ContractToken::kRelease, function.name);
    for (const ContractFunction& function : handle.immediate_release_functions)
      append_token(ContractToken::kImmediateRelease, function.name);
    append_uses(ContractToken::kUseWithEffects, handle.effectful_use_functions);
    append_uses(ContractToken::kUse, handle.use_functions);
  }
  if (encoded.size() > protocol::kMaxContractsLength || handles.size() > protocol::kMaxHandleTypes ||
      std::cmp_greater(std::ranges::count(encoded, protocol::kTokenSeparator),
                       protocol::kMaxContractFunctions)) {
    throw std::runtime_error(std::format(
        "the contracts are too large: together they may have {} types, and {} names of {} bytes in total",
        protocol::kMaxHandleTypes, protocol::kMaxContractFunctions, protocol::kMaxContractsLength));
  }
  return encoded;
}

}  // namespace whofreed::contracts
