#include "target/core_file.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/procfs.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <format>
#include <set>
#include <system_error>

#include "arch/kernel_registers.h"
#include "arch/machine_type.h"

namespace whofreed::target {
namespace {

template <class T>
T read_record(std::string_view bytes, size_t offset = 0) {
  T value{};
  if (offset < bytes.size())
    std::memcpy(&value, bytes.data() + offset, std::min(sizeof value, bytes.size() - offset));
  return value;
}

template <class Map>
auto* find_containing_entry(Map& map, uint64_t address) {
  const auto upper = map.upper_bound(address);
  return upper != map.begin() && std::prev(upper)->second.range.contains(address) ? &std::prev(upper)->second
                                                                                  : nullptr;
}

ThreadSample to_thread_sample(const elf_prstatus& status) {
  const auto saved = std::bit_cast<user_regs_struct>(status.pr_reg);
  ThreadSample thread{.id = status.pr_pid,
                      .registers = arch::to_registers(saved),
                      .has_all_registers = true,
                      .thread_pointer = arch::get_thread_pointer(saved),
                      .state = 'R'};
  if (const std::optional<long> system_call_number = arch::get_interrupted_system_call(saved)) {
    thread.system_call = SystemCall::from_registers(*system_call_number, thread.registers);
    thread.state = 'S';
    thread.is_unchanged = true;
  }
  return thread;
}

}  // namespace

CoreFile::CoreFile(const std::string& path) : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  const auto make_error = [&](std::string_view reason) {
    return std::runtime_error(std::format("cannot inspect {}: {}", path, reason));
  };
  struct stat file_status{};
  if (!file_ || fstat(file_.get(), &file_status) != 0)
    throw make_error(std::generic_category().message(errno));
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(
      S_ISREG(file_status.st_mode) ? elf_begin(file_.get(), ELF_C_READ_MMAP, nullptr) : nullptr, elf_end);
  GElf_Ehdr header;
  if (gelf_getehdr(elf.get(), &header) == nullptr || header.e_type != ET_CORE)
    throw make_error("it is not a core file; if it is compressed, decompress it first");
  if (header.e_machine != arch::kElfMachineType || gelf_getclass(elf.get()) != ELFCLASS64)
    throw make_error("it is a core file for another architecture");

  const auto file_size = static_cast<uint64_t>(file_status.st_size);
  uint64_t expected_size = 0;
  std::vector<protocol::Range> notes;
  GElf_Phdr program_header;
  for (int i = 0; gelf_getphdr(elf.get(), i, &program_header) != nullptr; ++i) {
    const uint64_t available_bytes =
        std::min(program_header.p_filesz, file_size - std::min(file_size, program_header.p_offset));
    expected_size = std::max(expected_size, program_header.p_offset + program_header.p_filesz);
    if (program_header.p_type == PT_NOTE) notes.push_back({program_header.p_offset, available_bytes});
    if (program_header.p_type != PT_LOAD) continue;
    segments_[program_header.p_vaddr] = {{program_header.p_vaddr, available_bytes}, program_header.p_offset};
    regions_[program_header.p_vaddr] = {.range = {program_header.p_vaddr, program_header.p_memsz},
                                        .readable = (program_header.p_flags & PF_R) != 0,
                                        .writable = (program_header.p_flags & PF_W) != 0,
                                        .executable = (program_header.p_flags & PF_X) != 0};
  }
  for (const protocol::Range& note : notes) read_notes(elf.get(), note.start, note.size);
  if (threads.empty()) throw make_error("it is truncated or corrupt, and its thread list is missing");
  if (expected_size > file_size) {
    warnings.push_back(
        std::format("The core is truncated, at {} of {} bytes, so stacks may be incomplete; check ulimit -c "
                    "and the free disk space.",
                    file_size, expected_size));
  }
  // The core's owner could have forged the recorded ids. Nothing shows whether a core came from a container
  // or from another machine, so the code that it names gets no privileges.
  set_target_credentials(file_status.st_uid == 0
                             ? recorded_credentials_
                             : Credentials{.user_id = file_status.st_uid, .group_id = file_status.st_gid},
                         {});
  verify_mapped_files();
  for (const auto& [start, region] : regions_) mappings.push_back(region);
}

void CoreFile::read_notes(Elf* elf, uint64_t offset, uint64_t size) {
  Elf_Data* data = elf_getdata_rawchunk(elf, static_cast<int64_t>(offset), size, ELF_T_NHDR);
  GElf_Nhdr note;
  size_t name_offset = 0;
  size_t body_offset = 0;
  for (size_t position = 0; data != nullptr && (position = gelf_getnote(data, position, &note, &name_offset,
                                                                        &body_offset)) != 0;) {
    const std::string_view bytes(static_cast<const char*>(data->d_buf), data->d_size);
    if (bytes.substr(name_offset).starts_with("CORE"))
      read_note(note.n_type, bytes.substr(body_offset, note.n_descsz));
  }
}

void CoreFile::read_note(uint32_t type, std::string_view body) {
  if (type == NT_PRSTATUS) {
    threads.push_back(to_thread_sample(read_record<elf_prstatus>(body)));
  } else if (type == NT_PRPSINFO) {
    const auto process_info = read_record<elf_prpsinfo>(body);
    pid = process_info.pr_pid;
    recorded_credentials_ = {.user_id = process_info.pr_uid, .group_id = process_info.pr_gid};
    program.assign(+process_info.pr_fname, strnlen(+process_info.pr_fname, sizeof process_info.pr_fname));
  } else if (type == NT_SIGINFO && threads.size() == 1) {
    const auto info = read_record<siginfo_t>(body);
    signal = info.si_signo;
    signal_code = info.si_code;
    fault_address = info.si_code > 0 ? reinterpret_cast<uint64_t>(info.si_addr) : 0;
  } else if (type == NT_FILE) {
    read_file_note(body);
  }
  for (size_t position = 0; type == NT_AUXV && position < body.size(); position += sizeof(Elf64_auxv_t)) {
    const auto entry = read_record<Elf64_auxv_t>(body, position);
    Mapping* region = find_containing_entry(regions_, entry.a_un.a_val);
    if (region != nullptr && entry.a_type == AT_SYSINFO_EHDR) region->path = "[vdso]";
    if (region != nullptr && entry.a_type == AT_RANDOM) region->path = "[stack]";
  }
}

// NT_FILE contains the mapping count, the page size, one (start, end, page offset) entry per mapping, and
// then the paths.
void CoreFile::read_file_note(std::string_view body) {
  using FileEntry = std::array<uint64_t, 3>;
  const auto [mapping_count, page_size] = read_record<std::array<uint64_t, 2>>(body);
  const size_t entries_offset = 2 * sizeof mapping_count;
  if (body.size() < entries_offset || mapping_count > (body.size() - entries_offset) / sizeof(FileEntry))
    return;
  std::string_view names = body.substr(entries_offset + (mapping_count * sizeof(FileEntry)));
  for (size_t i = 0; i < mapping_count && !names.empty(); ++i) {
    const auto [start, end, page_offset] =
        read_record<FileEntry>(body, entries_offset + (i * sizeof(FileEntry)));
    // gdb writes no segment for the mappings that it omits, which are executable.
    Mapping& region =
        regions_
            .try_emplace(start, Mapping{.range = {start, end - start}, .readable = true, .executable = true})
            .first->second;
    region.file_offset = page_offset * page_size;
    region.path = names.substr(0, names.find('\0'));
    region.shared = region.path.starts_with("/dev/") || region.path.starts_with("/SYSV") ||
                    region.path.starts_with("/memfd:");
    names.remove_prefix(std::min(names.size(), region.path.size() + 1));
  }
}

// Detects missing or replaced modules. A core contains the first page of each module, with the ELF headers
// and the build id.
void CoreFile::verify_mapped_files() {
  using HeaderBytes = std::array<std::byte, 1024>;
  std::set<std::string> unavailable_paths;
  for (const auto& [start, region] : regions_) {
    HeaderBytes dumped_header{};
    HeaderBytes file_header{};
    if (!region.path.starts_with('/') || region.file_offset != 0 || region.writable) continue;
    if (copy_from_core(start, dumped_header) != dumped_header.size() ||
        std::memcmp(dumped_header.data(), ELFMAG, SELFMAG) != 0)
      continue;
    const bool file_exists = copy_from_mapped_file(start, file_header) != 0;
    if ((file_exists && file_header == dumped_header) || !unavailable_paths.insert(region.path).second)
      continue;
    warnings.push_back(describe_unavailable_module(region.path, file_exists));
  }
  for (auto& [start, region] : regions_) {
    if (unavailable_paths.contains(region.path) && !region.path.ends_with(kDeletedSuffix))
      region.path += kDeletedSuffix;
  }
}

size_t CoreFile::copy_from_core(uint64_t address, std::span<std::byte> out) const {
  const Segment* segment = find_containing_entry(segments_, address);
  if (segment == nullptr) return 0;
  return LiveMemory(file_.get())
      .copy_bytes(segment->offset + (address - segment->range.start),
                  out.first(std::min(out.size(), segment->range.end() - address)));
}

size_t CoreFile::copy_from_mapped_file(uint64_t address, std::span<std::byte> out) const {
  const Mapping* region = find_containing_entry(regions_, address);
  if (region == nullptr || region->writable || !region->path.starts_with('/')) return 0;
  const auto backing_file = backing_files_.find(region->path);
  const bool is_open = backing_file != backing_files_.end();
  if (!is_open && cached_file_.first != region->path)
    cached_file_ = {region->path, open_file_as_target(region->path)};
  return LiveMemory(is_open ? backing_file->second.get() : cached_file_.second.get())
      .copy_bytes(region->file_offset + (address - region->range.start),
                  out.first(std::min(out.size(), region->range.end() - address)));
}

// Keeps only world-readable files open, because the core can name any path.
void CoreFile::open_backing_files() const {
  cached_file_ = {};
  for (const auto& [start, region] : regions_) {
    if (!region.path.starts_with('/') || backing_files_.contains(region.path)) continue;
    Descriptor file = open_file_as_target(region.path);
    if (struct stat file_status{};
        file && fstat(file.get(), &file_status) == 0 && (file_status.st_mode & S_IROTH) != 0)
      backing_files_.emplace(region.path, std::move(file));
  }
}

size_t CoreFile::copy_bytes(uint64_t address, std::span<std::byte> out) const {
  size_t total_copied = 0;
  for (size_t copied_count = 1; copied_count != 0 && total_copied < out.size();
       total_copied += copied_count) {
    copied_count = copy_from_core(address + total_copied, out.subspan(total_copied));
    if (copied_count == 0)
      copied_count = copy_from_mapped_file(address + total_copied, out.subspan(total_copied));
  }
  return total_copied;
}

}  // namespace whofreed::target
