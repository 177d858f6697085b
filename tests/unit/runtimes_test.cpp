#include <gmock/gmock.h>

#include "supervise/gc_stress_environment.h"
#include "target/runtime_support.h"

namespace whofreed {
namespace {

TEST(RuntimeRegistry, ParsesLanguageNamesOfSavedReports) {
  EXPECT_EQ(parse_enum<Language>("native"), Language::kNative);
  EXPECT_EQ(parse_enum<Language>("python"), Language::kPython);
  EXPECT_EQ(parse_enum<Language>("dotnet"), Language::kDotnet);
  EXPECT_EQ(parse_enum<Language>("java"), Language::kJava);
  EXPECT_EQ(parse_enum<Language>("cobol"), std::nullopt);
}

TEST(RuntimeRegistry, MapsEachLanguageNameToItsRuntime) {
  for (const target::RuntimeSupport* runtime : target::kRuntimes)
    EXPECT_EQ(&target::get_runtime(parse_enum<Language>(runtime->descriptor->language_name).value()),
              runtime);
}

TEST(GcStressEnvironment, PreservesUserValues) {
  std::vector<std::string> environment{"DOTNET_TieredCompilation=1", "JAVA_TOOL_OPTIONS=-Xmn64m"};
  supervise::set_gc_stress_environment(2, environment);
  EXPECT_THAT(environment,
              testing::IsSupersetOf({"DOTNET_TieredCompilation=1", "DOTNET_GCgen0size=40000",
                                     "JAVA_TOOL_OPTIONS=-Xmn8m -XX:CompileThresholdScaling=0.1 -Xmn64m"}));
  EXPECT_THAT(environment, testing::Not(testing::Contains("DOTNET_TieredCompilation=0")));
}

}  // namespace
}  // namespace whofreed
