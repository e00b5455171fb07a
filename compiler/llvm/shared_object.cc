#include "compiler/llvm/shared_object.h"

#include <elf.h>

#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <string_view>

#include "base/arithmetic.h"

namespace opkiln {
namespace {

static_assert(std::endian::native == std::endian::little);

// The largest that a supported system uses. Segments are this far apart in memory, not in the file.
constexpr uint64_t kPageBytes = 65536;

enum SectionIndex : uint8_t { kText = 1, kSymbols, kNames, kHash, kDynamic, kSectionNames };

// Returns where the name starts.
uint32_t AddName(std::string& table, std::string_view name) {
  const auto start = static_cast<uint32_t>(table.size());
  table.append(name).push_back('\0');
  return start;
}

class Writer {
 public:
  explicit Writer(const LinkedCode& code) : code_(code), file_(LinkedCode::kAddress, '\0') {}

  std::string Write() && {
    AddSection(".text",
               {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR, .sh_addralign = 64},
               code_.bytes);
    AddSymbols();
    AddDynamic();
    const uint32_t own_name = AddName(section_names_, ".shstrtab");
    sections_.push_back({.sh_name = own_name,
                         .sh_type = SHT_STRTAB,
                         .sh_offset = Append(section_names_),
                         .sh_size = section_names_.size()});
    WriteHeaders();
    return std::move(file_);
  }

 private:
  // Returns its offset.
  uint64_t Append(const auto& table) {
    const auto start = static_cast<uint64_t>(RoundUp(std::ssize(file_), 8));
    const std::span<const std::byte> bytes = std::as_bytes(std::span(table));
    file_.resize(start);
    file_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return start;
  }

  void AddSection(std::string_view name, Elf64_Shdr section, const auto& table) {
    section.sh_name = AddName(section_names_, name);
    section.sh_addr = section.sh_offset = Append(table);
    section.sh_size = file_.size() - section.sh_offset;
    sections_.push_back(section);
  }

  void AddSymbols() {
    std::string names(1, '\0');
    std::vector<Elf64_Sym> symbols(1);
    const auto count = static_cast<uint32_t>(code_.functions.size());
    // One bucket, whose chain runs through all symbols from the last to the first.
    std::vector<uint32_t> hash = {1, count + 1, count, STN_UNDEF};
    for (const auto& [name, address, size] : code_.functions) {
      hash.push_back(symbols.size() - 1);
      symbols.push_back({.st_name = AddName(names, name),
                         .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                         .st_shndx = kText,
                         .st_value = address,
                         .st_size = size});
    }
    AddSection(".dynsym",
               {.sh_type = SHT_DYNSYM,
                .sh_flags = SHF_ALLOC,
                .sh_link = kNames,
                .sh_info = 1,  // The first symbol that is not local.
                .sh_entsize = sizeof(Elf64_Sym)},
               symbols);
    AddSection(".dynstr", {.sh_type = SHT_STRTAB, .sh_flags = SHF_ALLOC}, names);
    AddSection(".hash",
               {.sh_type = SHT_HASH,
                .sh_flags = SHF_ALLOC,
                .sh_link = kSymbols,
                .sh_entsize = sizeof(uint32_t)},
               hash);
  }

  // Writable, since older C libraries change this table as they load it.
  void AddDynamic() {
    const auto entries = std::to_array<Elf64_Dyn>({{DT_SYMTAB, {sections_[kSymbols].sh_addr}},
                                                   {DT_SYMENT, {sizeof(Elf64_Sym)}},
                                                   {DT_STRTAB, {sections_[kNames].sh_addr}},
                                                   {DT_STRSZ, {sections_[kNames].sh_size}},
                                                   {DT_HASH, {sections_[kHash].sh_addr}},
                                                   {DT_NULL, {0}}});
    AddSection(".dynamic",
               {.sh_type = SHT_DYNAMIC,
                .sh_flags = SHF_ALLOC | SHF_WRITE,
                .sh_link = kNames,
                .sh_entsize = sizeof(Elf64_Dyn)},
               entries);
    sections_[kDynamic].sh_addr += kPageBytes;
  }

  void WriteHeaders() {
    const Elf64_Shdr& dynamic = sections_[kDynamic];
    const auto holding_dynamic = [&](uint32_t type, uint64_t alignment) {
      return Elf64_Phdr{type,
                        PF_R | PF_W,
                        dynamic.sh_offset,
                        dynamic.sh_addr,
                        dynamic.sh_addr,
                        dynamic.sh_size,
                        dynamic.sh_size,
                        alignment};
    };
    const auto segments = std::to_array<Elf64_Phdr>({{.p_type = PT_LOAD,
                                                      .p_flags = PF_R | PF_X,
                                                      .p_filesz = dynamic.sh_offset,
                                                      .p_memsz = dynamic.sh_offset,
                                                      .p_align = kPageBytes},
                                                     holding_dynamic(PT_LOAD, kPageBytes),
                                                     holding_dynamic(PT_DYNAMIC, 8),
                                                     {PT_GNU_STACK, PF_R | PF_W}});
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = code_.machine,
        .e_version = EV_CURRENT,
        .e_phoff = Append(segments),
        .e_shoff = Append(sections_),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = segments.size(),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = static_cast<uint16_t>(sections_.size()),
        .e_shstrndx = kSectionNames};
    std::memcpy(file_.data(), &header, sizeof(header));
  }

  const LinkedCode& code_;
  std::string file_;
  std::vector<Elf64_Shdr> sections_ = {{}};
  std::string section_names_ = std::string(1, '\0');
};

}  // namespace

std::string WriteSharedObject(const LinkedCode& code) { return Writer(code).Write(); }

}  // namespace opkiln
