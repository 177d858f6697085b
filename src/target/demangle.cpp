#include "target/demangle.h"

#include <cstdlib>
#include <memory>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace whofreed::target {
namespace {

std::string demangle_with_options(const std::string& name, int options) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      cplus_demangle(name.c_str(), DMGL_AUTO | DMGL_ANSI | options), std::free);
  return demangled ? demangled.get() : name;
}

}  // namespace

std::string demangle_symbol(std::string_view symbol) {
  symbol = symbol.substr(0, symbol.find('@'));
  for (const std::string_view suffix :
       {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".localalias", ".warm"}) {
    symbol = symbol.substr(0, symbol.find(suffix));
  }
  return demangle_with_options(std::string(symbol), 0);
}

std::string demangle_signature(const std::string& symbol) {
  return demangle_with_options(symbol, DMGL_PARAMS);
}

}  // namespace whofreed::target
