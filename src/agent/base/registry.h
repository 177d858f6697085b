// Link-time registries, through which a layer calls the layers above it without including them.
//
// A registry is a section of pointers that the linker collects from every object file. It is therefore
// complete before the first allocation, which may precede every constructor, and reading it needs no lock.
// The order of the entries is unspecified.
#pragma once

#include <span>

// NOLINTBEGIN(bugprone-macro-parentheses): `Entry` is a type

// Defines get_<name>(), which returns the registered `Entry*` values. The bounds are weak, because the linker
// does not define them for an empty registry.
#define WHOFREED_DECLARE_REGISTRY(name, Entry)                                                \
  extern "C" [[gnu::weak, gnu::visibility("hidden")]] Entry* const __start_whofreed_##name[]; \
  extern "C" [[gnu::weak, gnu::visibility("hidden")]] Entry* const __stop_whofreed_##name[];  \
  inline std::span<Entry* const> get_##name() { return {+__start_whofreed_##name, +__stop_whofreed_##name}; }

// Adds `object`, which must be constant-initialized, to the registry `name`. Use it at namespace scope.
#define WHOFREED_REGISTER(name, Entry, object) \
  [[gnu::used, gnu::retain,                    \
    gnu::section("whofreed_" #name)]] static constinit Entry* const object##_registration = &object

// NOLINTEND(bugprone-macro-parentheses)
