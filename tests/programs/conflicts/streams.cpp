// Built twice, with a static and with the shared libstdc++.
#include <map>
#include <sstream>
#include <stdexcept>

extern "C" int format_number() {
  std::ostringstream stream;
  stream << 42UL;
  return static_cast<int>(stream.str().size());
}

extern "C" void throw_error() { throw std::runtime_error("unrelated"); }

extern "C" int advance_null_iterator() { return (++std::map<int, int>::iterator())->first; }
