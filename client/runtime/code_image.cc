#include "client/runtime/code_image.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

namespace opkiln::runtime {
namespace {

#ifdef __x86_64__
constexpr Elf64_Half kHostMachine = EM_X86_64;
#elif defined(__aarch64__)
constexpr Elf64_Half kHostMachine = EM_AARCH64;
#else
#error "The kernel runtime does not know this architecture."
#endif

constexpr uint64_t kMaxImageBytes = uint64_t{1} << 30;
constexpr Elf64_Word kPackedRelocations = 19;  // SHT_RELR, which older C libraries do not name.

using FunctionOffsets = std::map<std::string, size_t, std::less<>>;

Status BadCode(const std::string& problem) {
  return {StatusCode::kBadArtifact, "the artifact's code " + problem};
}

Status CannotMap() {
  if (errno == EACCES || errno == EPERM) {
    return {StatusCode::kUnsupported,
            "this process may not make memory executable, so it cannot load kernels; see SELinux's "
            "execmem and systemd's MemoryDenyWriteExecute"};
  }
  return {StatusCode::kOutOfMemory,
          "cannot map the kernel's code: " + std::generic_category().message(errno)};
}

std::optional<std::string_view> Slice(std::string_view elf, uint64_t offset, uint64_t size) {
  if (offset > elf.size() || size > elf.size() - offset) return std::nullopt;
  return elf.substr(offset, size);
}

// Copies, because the bytes may have any alignment.
template <typename T>
std::optional<std::vector<T>> ReadTable(std::string_view elf, uint64_t offset, uint64_t count) {
  const auto bytes = Slice(elf, offset, count * sizeof(T));
  if (!bytes) return std::nullopt;
  std::vector<T> table(count);
  std::ranges::copy(*bytes, reinterpret_cast<char*>(table.data()));
  return table;
}

Result<Elf64_Ehdr> ReadHeader(std::string_view elf) {
  Elf64_Ehdr header;
  if (!elf.starts_with(ELFMAG) || elf.size() < sizeof(header)) return BadCode("is not an ELF file");
  std::memcpy(&header, elf.data(), sizeof(header));
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
      header.e_machine != kHostMachine) {
    return Status(StatusCode::kUnsupported, "the artifact's code is for another architecture");
  }
  if (header.e_type != ET_DYN || header.e_phentsize != sizeof(Elf64_Phdr) ||
      header.e_shentsize != sizeof(Elf64_Shdr)) {
    return BadCode("is not a shared object");
  }
  return header;
}

// The loadable segments: at least one, in address order, and no two on one page.
Result<std::vector<Elf64_Phdr>> ReadSegments(std::string_view elf, const Elf64_Ehdr& header,
                                             uint64_t page) {
  const auto table = ReadTable<Elf64_Phdr>(elf, header.e_phoff, header.e_phnum);
  if (!table) return BadCode("is truncated");
  std::vector<Elf64_Phdr> segments;
  uint64_t end = 0;
  for (const Elf64_Phdr& segment : *table) {
    if (segment.p_type == PT_TLS) return BadCode("uses thread-local storage");
    if (segment.p_type != PT_LOAD || segment.p_memsz == 0) continue;
    if (!Slice(elf, segment.p_offset, segment.p_filesz)) return BadCode("is truncated");
    if (segment.p_filesz > segment.p_memsz || segment.p_memsz > kMaxImageBytes ||
        segment.p_vaddr > kMaxImageBytes) {
      return BadCode("has a segment of an impossible size");
    }
    if (segment.p_vaddr / page * page < end) return BadCode("has segments that share a page");
    if ((segment.p_flags & PF_W) != 0 && (segment.p_flags & PF_X) != 0) {
      return BadCode("has a segment that is both writable and executable");
    }
    end = segment.p_vaddr + segment.p_memsz;
    segments.push_back(segment);
  }
  if (segments.empty()) return BadCode("has no segments");
  return segments;
}

bool IsExecutable(uint64_t address, const std::vector<Elf64_Phdr>& segments) {
  return std::ranges::any_of(segments, [&](const Elf64_Phdr& segment) {
    return (segment.p_flags & PF_X) != 0 && address - segment.p_vaddr < segment.p_filesz;
  });
}

Result<FunctionOffsets> ReadFunctions(std::string_view elf, const Elf64_Ehdr& header,
                                      const std::vector<Elf64_Phdr>& segments) {
  const auto sections = ReadTable<Elf64_Shdr>(elf, header.e_shoff, header.e_shnum);
  if (!sections) return BadCode("is truncated");
  const auto table = std::ranges::find(*sections, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  if (table == sections->end() || table->sh_link >= sections->size()) {
    return BadCode("has no dynamic symbol table");
  }
  const Elf64_Shdr& strings = (*sections)[table->sh_link];
  const auto names = Slice(elf, strings.sh_offset, strings.sh_size);
  const auto symbols =
      ReadTable<Elf64_Sym>(elf, table->sh_offset, table->sh_size / sizeof(Elf64_Sym));
  if (!names || !symbols) return BadCode("is truncated");

  FunctionOffsets functions;
  for (const Elf64_Sym& symbol : *symbols) {
    if (symbol.st_name == 0) continue;
    if (symbol.st_name >= names->size()) return BadCode("has a damaged symbol table");
    const std::string_view tail = names->substr(symbol.st_name);
    const std::string name(tail.substr(0, tail.find('\0')));
    if (symbol.st_shndx == SHN_UNDEF) return BadCode("needs the outside symbol '" + name + "'");
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && IsExecutable(symbol.st_value, segments)) {
      functions.emplace(name, symbol.st_value);
    }
  }
  for (const Elf64_Shdr& section : *sections) {
    const Elf64_Word type = section.sh_type;
    if ((type == SHT_REL || type == SHT_RELA || type == kPackedRelocations) &&
        section.sh_size > 0) {
      return BadCode("needs relocations");
    }
  }
  return functions;
}

}  // namespace

void CodeImage::Unmap::operator()(std::byte* base) const { munmap(base, size); }

Result<CodeImage> CodeImage::Load(std::string_view elf) {
  const uint64_t page = sysconf(_SC_PAGESIZE);
  const auto header = ReadHeader(elf);
  if (!header.ok()) return header.status();
  const auto segments = ReadSegments(elf, *header, page);
  if (!segments.ok()) return segments.status();
  auto functions = ReadFunctions(elf, *header, *segments);
  if (!functions.ok()) return functions.status();

  const size_t size = segments->back().p_vaddr + segments->back().p_memsz;
  void* base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) return CannotMap();
  CodeImage image;
  image.mapping_ = {static_cast<std::byte*>(base), Unmap{size}};
  image.function_offsets_ = *std::move(functions);
  for (const Elf64_Phdr& segment : *segments) {
    std::byte* start = image.mapping_.get() + segment.p_vaddr;
    std::memcpy(start, elf.data() + segment.p_offset, segment.p_filesz);
    if ((segment.p_flags & PF_X) != 0) {
      // On AArch64, instruction fetches do not see stores until told to.
      char* const text = reinterpret_cast<char*>(start);
      __builtin___clear_cache(text, text + segment.p_filesz);
    }
    const int protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                           ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    const size_t lead = segment.p_vaddr % page;
    if (mprotect(start - lead, lead + segment.p_memsz, protection) != 0) return CannotMap();
  }
  return image;
}

abi::StepFunction CodeImage::Find(std::string_view symbol) const {
  const auto found = function_offsets_.find(symbol);
  if (found == function_offsets_.end()) return nullptr;
  return reinterpret_cast<abi::StepFunction>(mapping_.get() + found->second);
}

}  // namespace opkiln::runtime
