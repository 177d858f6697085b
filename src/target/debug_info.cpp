#include "target/debug_info.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <span>

#include "target/demangle.h"

namespace whofreed::target {
namespace {

constexpr int kMaxNestingDepth = 256;

bool is_function(int tag) { return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine; }
bool is_named_scope(int tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
         tag == DW_TAG_union_type;
}

// Appends the functions that contain `address` to `functions`, outermost first. The DIE of a lambda is nested
// in that of its enclosing function, but its code is outside that function's range, so `exhaustive` also
// searches functions that do not contain `address`.
// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
bool find_functions(Dwarf_Die parent, uint64_t address, bool exhaustive, int depth,
                    std::vector<Dwarf_Die>& functions) {
  Dwarf_Die child;
  if (depth > kMaxNestingDepth || dwarf_child(&parent, &child) != 0) return false;
  for (bool has_sibling = true; has_sibling; has_sibling = dwarf_siblingof(&child, &child) == 0) {
    const int tag = dwarf_tag(&child);
    const bool has_code = is_function(tag) || tag == DW_TAG_lexical_block;
    if (has_code && dwarf_haspc(&child, address) > 0) {
      if (is_function(tag)) functions.push_back(child);
      if (find_functions(child, address, false, depth + 1, functions) || is_function(tag)) return true;
    } else if (is_named_scope(tag) || (exhaustive && has_code)) {
      if (find_functions(child, address, exhaustive, depth + 1, functions)) return true;
    }
  }
  return false;
}

std::string get_string_attribute(Dwarf_Die& die, unsigned attribute_name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, attribute_name, &attribute));
  return text == nullptr ? "" : text;
}

Dwarf_Word get_number_attribute(Dwarf_Die& die, unsigned attribute_name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, attribute_name, &attribute), &value);
  return value;
}

// A C++ function with internal linkage has no mangled name, so its name is qualified from the enclosing
// scopes.
std::string get_qualified_name(Dwarf_Die die) {
  std::string name = get_string_attribute(die, DW_AT_name);
  for (const unsigned link_attribute : {DW_AT_abstract_origin, DW_AT_abstract_origin, DW_AT_specification}) {
    Dwarf_Attribute attribute;
    if (Dwarf_Die linked_die;
        dwarf_formref_die(dwarf_attr(&die, link_attribute, &attribute), &linked_die) != nullptr)
      die = linked_die;
  }
  Dwarf_Die unit;
  const int language = dwarf_diecu(&die, &unit, nullptr, nullptr) == nullptr ? -1 : dwarf_srclang(&unit);
  if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11) return name;
  Dwarf_Die* scopes = nullptr;
  const int scope_count = dwarf_getscopes_die(&die, &scopes);
  const std::unique_ptr<Dwarf_Die, decltype(&std::free)> scopes_owner(scope_count > 0 ? scopes : nullptr,
                                                                      std::free);
  for (int i = 1; i < scope_count && is_named_scope(dwarf_tag(&scopes[i])); ++i) {
    if (const char* scope = dwarf_diename(&scopes[i])) name.insert(0, std::string(scope) + "::");
  }
  return name;
}

std::string get_function_name(Dwarf_Die& die) {
  const std::string mangled = get_string_attribute(die, DW_AT_linkage_name);
  return mangled.starts_with("_Z") || mangled.starts_with("_R") ? demangle_symbol(mangled)
                                                                : get_qualified_name(die);
}

std::string make_absolute_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  return (std::filesystem::path(get_string_attribute(unit, DW_AT_comp_dir)) / file).lexically_normal();
}

}  // namespace

DebugInfo::DebugInfo(Dwarf* dwarf) {
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf != nullptr && dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t range_offset = 0;
         (range_offset = dwarf_ranges(&die, range_offset, &base, &start, &end)) > 0;) {
      // The linker relocates the ranges of discarded functions to address 0 or 1.
      if (start > 1) units_.push_back({start, end, die});
    }
  }
  std::ranges::stable_sort(units_, {}, &Unit::start);
}

std::vector<SourceLine> DebugInfo::find_source_lines(uint64_t address) const {
  const auto upper = std::ranges::upper_bound(units_, address, {}, &Unit::start);
  if (upper == units_.begin() || address >= std::prev(upper)->end) return {};
  Dwarf_Die unit = std::prev(upper)->die;

  SourceLine source_line;
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address)) {
    source_line.file = make_absolute_path(unit, dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &source_line.line);
  }
  std::vector<Dwarf_Die> functions;
  if (!find_functions(unit, address, false, 0, functions)) find_functions(unit, address, true, 0, functions);
  if (functions.empty()) return {source_line};

  Dwarf_Files* files = nullptr;
  size_t file_count = 0;
  dwarf_getsrcfiles(&unit, &files, &file_count);
  std::vector<SourceLine> source_lines;
  std::ranges::reverse(functions);
  for (Dwarf_Die& function : functions) {
    source_line.function = get_function_name(function);
    source_lines.push_back(source_line);
    const Dwarf_Word file_index = get_number_attribute(function, DW_AT_call_file);
    source_line.file = file_index < file_count
                           ? make_absolute_path(unit, dwarf_filesrc(files, file_index, nullptr, nullptr))
                           : "";
    source_line.line = static_cast<int>(get_number_attribute(function, DW_AT_call_line));
  }
  return source_lines;
}

}  // namespace whofreed::target
