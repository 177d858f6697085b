#include <algorithm>
#include <format>

#include "finding/frame_search.h"
#include "runtimes/jvm/supervisor/jvm_frames.h"
#include "target/elf_file.h"
#include "target/runtime_support.h"
#include "target/unwinder.h"
#include "text/prefix.h"

namespace whofreed::jvm {
namespace {

namespace fs = std::filesystem;

class JvmJitReader final : public target::JitReader {
 public:
  JvmJitReader(const target::Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  [[nodiscard]] std::optional<runtimes::JitCode> describe_code(uint64_t pc) const override {
    return jvm::describe_code(memory_, layout_, pc);
  }

  std::optional<std::vector<Frame>> symbolize_location(const runtimes::JitLocation& location) override {
    if (location.method != 0) return target::symbolize_java_frames(memory_, layout_, location);
    return layout_.heaps != 0 ? std::optional(std::vector<Frame>{}) : std::nullopt;
  }

 private:
  const target::Memory& memory_;
  Layout layout_;
};

std::unique_ptr<target::JitReader> create_jit_reader(const target::Memory& memory,
                                                     const target::Module& module) {
  const target::ElfFile file(module.path);
  return std::make_unique<JvmJitReader>(
      memory, read_layout(memory, module.range.start + file.find_export(kFieldTableSymbol).value_or(0),
                          module.range.start + file.find_export(kTypeTableSymbol).value_or(0)));
}

// A class file records the name of its source file without a directory.
std::string find_source_file(const Frame& frame, const fs::path& working_directory) {
  std::string package = frame.module;
  std::ranges::replace(package, '.', '/');
  for (const fs::path source_root :
       {"", "src", "src/main/java", "src/test/java", "src/main/kotlin", "src/main/scala"}) {
    for (const fs::path& path : {working_directory / source_root / package / frame.file,
                                 working_directory / source_root / frame.file}) {
      if (std::error_code ignored; fs::is_regular_file(path, ignored)) return path.lexically_normal();
    }
  }
  return {};
}

void resolve_source(Frame& frame, const fs::path& working_directory) {
  if (starts_with_any(frame.module, {"java.", "jdk.", "sun."})) frame.origin = Origin::kRuntime;
  if (frame.module.empty()) frame.origin = Origin::kUser;
  if (frame.origin == Origin::kRuntime) return;
  if (std::string path = find_source_file(frame, working_directory); !path.empty())
    frame.file = std::move(path);
}

bool is_launcher(const fs::path& program) {
  constexpr std::array<std::string_view, 5> kLaunchers{"java", "mvn", "mvnw", "gradle", "gradlew"};
  return std::ranges::contains(kLaunchers, program.filename().string());
}

std::vector<target::EnvironmentSetting> get_stress_settings(unsigned nursery_size_shift) {
  return {{.name = "JAVA_TOOL_OPTIONS",
           .value = std::format("-Xmn{}m -XX:CompileThresholdScaling=0.1", 2U << nursery_size_shift),
           .is_option_list = true}};
}

bool is_finalizer_method(std::string_view name) { return name.ends_with(".finalize"); }

std::string_view find_builtin_wrapper(const Event& free_event) {
  return has_function_containing(free_event, {"DirectByteBuffer"}) ? "direct buffer" : "";
}

}  // namespace

constinit const target::RuntimeSupport kSupport{
    .descriptor = &kDescriptor,
    .create_jit_reader = create_jit_reader,
    .resolve_source = resolve_source,
    .collector = target::TracingCollector{
        .is_launcher = is_launcher,
        .get_stress_settings = get_stress_settings,
        .is_finalizer_method = is_finalizer_method,
        .find_builtin_wrapper = find_builtin_wrapper,
        .keep_alive_api = "Reference.reachabilityFence in a finally block, or try-with-resources"}};

}  // namespace whofreed::jvm
