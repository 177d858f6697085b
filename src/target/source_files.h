// A cache of the lines of the program's locally available source files.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace whofreed::target {

class SourceFiles {
 public:
  // Returns the line without indentation or line terminator, or an empty string if it does not exist.
  // `line_number` is one-based.
  std::string get_line(const std::string& path, int line_number);

  // Returns false if the permissions of `path` exclude a user who could read a newly created report.
  static bool is_quotable(const std::string& path);

  // Returns `Type.method` for the Python function `name` that is defined at `first_line`. Before 3.11, code
  // objects store only the unqualified name.
  std::string qualify_python_name(const std::string& path, int first_line, const std::string& name);

 private:
  const std::vector<std::string>& load_lines(const std::string& path);

  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace whofreed::target
