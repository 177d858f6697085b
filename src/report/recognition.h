// Recognizes the files that whofreed wrote, which are the only ones that it may replace.
#pragma once

#include <filesystem>

namespace whofreed::report {

// Returns true if `path` is a non-empty regular file that is unreadable or is not a report in any format.
bool contains_foreign_data(const std::filesystem::path& path);

}  // namespace whofreed::report
