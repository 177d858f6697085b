#include "supervise/program_check.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <format>
#include <memory>

#include "arch/machine_type.h"
#include "os/descriptor.h"

namespace whofreed::supervise {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 2> kSanitizerLibraries{"libasan", "libtsan"};

struct ElfProperties {
  bool is_native_architecture = false;
  std::string loader_path;
  bool is_library = false;
  std::string sanitizer_library;
  bool embeds_python = false;
  bool exports_python = false;
};

std::string_view get_elf_string(Elf* elf, size_t string_table_index, size_t offset) {
  const char* text = elf_strptr(elf, string_table_index, offset);
  return text == nullptr ? "" : text;
}

void read_dynamic_section(Elf* elf, Elf_Scn* section, const GElf_Shdr& header, ElfProperties& properties) {
  Elf_Data* data = elf_getdata(section, nullptr);
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr; ++i) {
    properties.is_library = properties.is_library || entry.d_tag == DT_SONAME;
    const std::string_view needed_library =
        entry.d_tag == DT_NEEDED ? get_elf_string(elf, header.sh_link, entry.d_un.d_val) : "";
    if (std::ranges::any_of(kSanitizerLibraries, [&](auto name) { return needed_library.starts_with(name); }))
      properties.sanitizer_library = needed_library;
  }
}

bool string_table_contains(Elf* elf, size_t string_table_index, std::string_view name) {
  const Elf_Data* data = elf_getdata(elf_getscn(elf, string_table_index), nullptr);
  return data != nullptr && data->d_buf != nullptr &&
         std::string_view(static_cast<const char*>(data->d_buf), data->d_size).contains(name);
}

ElfProperties read_elf_properties(Elf* elf, int file_descriptor) {
  ElfProperties properties;
  GElf_Ehdr header;
  properties.is_native_architecture = gelf_getehdr(elf, &header) != nullptr &&
                                      gelf_getclass(elf) == ELFCLASS64 &&
                                      header.e_machine == arch::kElfMachineType;
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
    std::array<char, 256> path_buffer{};
    if (segment.p_type == PT_INTERP && pread(file_descriptor, path_buffer.data(), path_buffer.size() - 1,
                                             static_cast<off_t>(segment.p_offset)) > 0) {
      properties.loader_path = path_buffer.data();
    }
  }
  size_t section_name_table_index = 0;
  size_t dynamic_string_table_index = 0;
  elf_getshdrstrndx(elf, &section_name_table_index);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr section_header;
    if (gelf_getshdr(section, &section_header) == nullptr) continue;
    if (section_header.sh_type == SHT_DYNAMIC) read_dynamic_section(elf, section, section_header, properties);
    if (section_header.sh_type == SHT_DYNSYM) dynamic_string_table_index = section_header.sh_link;
    properties.embeds_python =
        properties.embeds_python ||
        get_elf_string(elf, section_name_table_index, section_header.sh_name) == ".PyRuntime";
  }
  properties.exports_python =
      properties.embeds_python && string_table_contains(elf, dynamic_string_table_index, "Py_GetVersion");
  return properties;
}

// The dynamic loader ignores LD_PRELOAD in a program that gains privileges.
bool gains_privileges(const fs::path& path) {
  struct stat file_status{};
  struct statvfs filesystem_status{};
  if (stat(path.c_str(), &file_status) != 0 ||
      (statvfs(path.c_str(), &filesystem_status) == 0 && (filesystem_status.f_flag & ST_NOSUID) != 0))
    return false;
  return ((file_status.st_mode & S_ISUID) != 0 && file_status.st_uid != getuid()) ||
         ((file_status.st_mode & S_ISGID) != 0 && file_status.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

ProgramCheckResult check_elf_properties(const ElfProperties& properties, const std::string& program_name) {
  const auto make_uninstrumented_result = [&](std::string_view reason, bool should_skip_preload) {
    return ProgramCheckResult{std::format("{} {}, so it is not instrumented.", program_name, reason),
                              should_skip_preload, properties.loader_path};
  };
  if (!properties.is_native_architecture)
    return make_uninstrumented_result("is a 32-bit program or one for another architecture", true);
  if (properties.loader_path.empty() && !properties.is_library)
    return make_uninstrumented_result("is statically linked", false);
  if (properties.loader_path.contains("ld-musl"))
    return make_uninstrumented_result("uses musl instead of glibc", true);
  if (!properties.sanitizer_library.empty())
    return make_uninstrumented_result(
        std::format("has the private allocator of {}", properties.sanitizer_library), true);
  if (properties.embeds_python && !properties.exports_python) {
    return {std::format("{} does not export the symbols of its embedded Python, so its Python frames and "
                        "objects are not instrumented; link it with -rdynamic.",
                        program_name),
            false, properties.loader_path};
  }
  return {.interpreter = properties.loader_path};
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
ProgramCheckResult check_program_recursively(const fs::path& path, int depth) {
  constexpr int kMaxInterpreterDepth = 4;
  std::error_code ignored_error;
  if (depth > kMaxInterpreterDepth || !fs::is_regular_file(path, ignored_error)) return {};
  const std::string program_name = fs::canonical(path, ignored_error).filename();
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string file_prefix(256, '\0');
  file_prefix.resize(std::max<ssize_t>(pread(file.get(), file_prefix.data(), file_prefix.size(), 0), 0));
  if (file_prefix.starts_with("#!")) {
    file_prefix.erase(0, file_prefix.find_first_not_of(" \t", 2));
    const std::string interpreter = file_prefix.substr(0, file_prefix.find_first_of(" \t\n"));
    ProgramCheckResult result = check_program_recursively(interpreter, depth + 1);
    result.interpreter = interpreter;
    return result;
  }
  if (gains_privileges(path)) {
    return {
        std::format("{} is setuid, setgid or has file capabilities, so the loader ignores LD_PRELOAD and it "
                    "is not instrumented.",
                    program_name)};
  }
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr),
                                                     elf_end);
  return elf_kind(elf.get()) == ELF_K_ELF
             ? check_elf_properties(read_elf_properties(elf.get(), file.get()), program_name)
             : ProgramCheckResult{};
}

}  // namespace

ProgramCheckResult check_program(const fs::path& path) { return check_program_recursively(path, 0); }

ProgramCheckResult check_preloads() {
  const char* preload_variable =
      std::getenv("LD_PRELOAD");  // NOLINT(concurrency-mt-unsafe): the supervisor has one thread
  const std::string_view preload_list = preload_variable == nullptr ? "" : preload_variable;
  for (const std::string_view sanitizer_library : kSanitizerLibraries) {
    if (!preload_list.contains(sanitizer_library)) continue;
    return {std::format("LD_PRELOAD names {}, which must load first and has a private allocator, so the "
                        "command is not instrumented.",
                        sanitizer_library),
            true};
  }
  if (preload_list.find_first_not_of(": ") == std::string_view::npos) return {};
  return {.coverage_gap = std::format("LD_PRELOAD also names {}, which is loaded after whofreed's agent, so "
                                      "any malloc that it defines is not used.",
                                      preload_list)};
}

}  // namespace whofreed::supervise
