#include "agent/base/module_observer.h"

#include <dlfcn.h>

#include <algorithm>
#include <string>

#include "agent/base/got_patcher.h"
#include "agent/base/module_set.h"
#include "agent_fixture.h"

namespace whofreed::agent {
namespace {

using ModuleObservers = AgentTest;

std::vector<std::string> loaded_file_names;

// Adds 1 to the address, so that the result counts the observers that were chained.
uintptr_t offset_function(const SymbolLookup& lookup) {
  const uintptr_t address = lookup.resolve_function();
  return address == 0 ? 0 : address + 1;
}

constexpr ModuleObserver kFirstObserver{
    .on_load = [](const ElfImage& image) { loaded_file_names.emplace_back(image.get_file_name()); },
    .on_dlsym = offset_function};
WHOFREED_REGISTER_MODULE_OBSERVER(kFirstObserver);
constexpr ModuleObserver kSecondObserver{.on_dlsym = offset_function};
WHOFREED_REGISTER_MODULE_OBSERVER(kSecondObserver);

TEST_F(ModuleObservers, NotifiesLoadOfHandleAndDependenciesOnceUntilInvalidated) {
  void* handle = dlopen("libm.so.6", RTLD_NOW);
  loaded_file_names.clear();
  for (const int expected_count : {1, 2}) {
    ModuleSet::invalidate_all();
    for (const char* name : {"cos", "sin"}) notify_symbol_lookup({handle, name, dlsym});
    EXPECT_EQ(std::ranges::count(loaded_file_names, "libm.so.6"), expected_count);
    EXPECT_EQ(std::ranges::count(loaded_file_names, "libc.so.6"), expected_count);
  }
}

TEST_F(ModuleObservers, ChainsReplacementsOfFunctionsOnly) {
  EXPECT_EQ(notify_symbol_lookup({RTLD_DEFAULT, "getppid", dlsym}),
            to_address(dlsym(RTLD_DEFAULT, "getppid")) + 2);
  EXPECT_EQ(notify_symbol_lookup({RTLD_DEFAULT, "environ", dlsym}), 0);
  EXPECT_EQ(notify_symbol_lookup({RTLD_DEFAULT, "no_such_symbol", dlsym}), 0);
}

TEST_F(ModuleObservers, ResolvesLazyBindingToUniqueDefinition) {
  const ElfImage executable = ElfImage::find_agent();
  const uintptr_t plt_address = executable.get_address_range().start;
  EXPECT_EQ(resolve_import_target(executable, {.name = "getppid", .current_target = plt_address}),
            to_address(dlsym(RTLD_DEFAULT, "getppid")));
  EXPECT_EQ(resolve_import_target(executable, {.name = "no_such_symbol", .current_target = plt_address}), 0);
  EXPECT_EQ(resolve_import_target(executable, {.name = "getppid", .current_target = 1}), 1);
}

}  // namespace
}  // namespace whofreed::agent
