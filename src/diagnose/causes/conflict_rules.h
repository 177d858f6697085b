// The rules that detect a library conflict. Each returns nullopt if it does not apply.
#pragma once

#include <optional>

#include "diagnose/causes/conflict_context.h"

namespace whofreed::diagnose {

// The failing code, or the code that allocated its data, was called in place of another definition.
std::optional<LibraryConflict> find_misbound_call(const ConflictContext& context);

// The failing code shares a variable with another module that also defines it.
std::optional<LibraryConflict> find_shared_variable(const ConflictContext& context);

// The failing code received data of another copy of its library.
std::optional<LibraryConflict> find_foreign_data(const ConflictContext& context);

// The failing code has a second copy. That is proven to be the cause only if it aborts as it initializes.
std::optional<LibraryConflict> find_second_copy(const ConflictContext& context);

}  // namespace whofreed::diagnose
