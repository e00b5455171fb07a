#include "compiler/llvm/link.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler/llvm/shared_object.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/Endian.h"

namespace opkiln {
namespace {

namespace elf = llvm::ELF;
namespace endian = llvm::support::endian;

// Waves in the reference at `place`, whose own address is `from`, to the address `to`. These are
// all the kinds with which code reaches its own constants.
bool Relocate(uint16_t machine, uint64_t kind, char* place, uint64_t from, uint64_t to) {
  const auto set_bits = [&](uint64_t bits) {
    endian::write32le(place, endian::read32le(place) | bits);
    return true;
  };
  if (machine == elf::EM_X86_64) return kind == elf::R_X86_64_PC32 && set_bits(to - from);

  const auto within_page = [&](int scale) { return set_bits((to & 0xfff) >> scale << 10); };
  switch (kind) {
    case elf::R_AARCH64_ADR_PREL_PG_HI21: {
      const uint64_t pages = (to >> 12) - (from >> 12);
      return set_bits((pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5);
    }
    case elf::R_AARCH64_ADD_ABS_LO12_NC:
    case elf::R_AARCH64_LDST8_ABS_LO12_NC:
      return within_page(0);
    case elf::R_AARCH64_LDST16_ABS_LO12_NC:
      return within_page(1);
    case elf::R_AARCH64_LDST32_ABS_LO12_NC:
      return within_page(2);
    case elf::R_AARCH64_LDST64_ABS_LO12_NC:
      return within_page(3);
    case elf::R_AARCH64_LDST128_ABS_LO12_NC:
      return within_page(4);
    default:
      return false;
  }
}

// The object is LLVM's own work of a moment ago, so reading it cannot fail.
class Linker {
 public:
  explicit Linker(const llvm::object::ELFObjectFileBase& object)
      : object_(object), code_{.machine = object.getEMachine()} {}

  absl::StatusOr<LinkedCode> Link() && {
    for (const llvm::object::ELFSectionRef section : object_.sections()) Place(section);
    for (const llvm::object::ELFSymbolRef symbol : object_.symbols()) {
      if (symbol.getBinding() == elf::STB_LOCAL) continue;
      const std::string name = llvm::cantFail(symbol.getName()).str();
      if (symbol.getELFType() != elf::STT_FUNC)
        return absl::InternalError(absl::StrCat("the code needs the outside symbol ", name));
      code_.functions.push_back({name, AddressOf(symbol), symbol.getSize()});
    }
    for (const llvm::object::SectionRef section : object_.sections()) {
      for (const llvm::object::ELFRelocationRef relocation : section.relocations()) {
        const uint64_t from =
            addresses_[llvm::cantFail(section.getRelocatedSection())->getIndex()] +
            relocation.getOffset();
        const uint64_t to =
            AddressOf(*relocation.getSymbol()) + llvm::cantFail(relocation.getAddend());
        if (!Relocate(code_.machine, relocation.getType(),
                      &code_.bytes[from - LinkedCode::kAddress], from, to)) {
          return absl::InternalError(absl::StrCat("unknown relocation ", relocation.getType()));
        }
      }
    }
    return std::move(code_);
  }

 private:
  void Place(const llvm::object::ELFSectionRef& section) {
    const uint64_t address =
        llvm::alignTo(LinkedCode::kAddress + code_.bytes.size(), section.getAlignment());
    addresses_.push_back(address);
    if ((section.getFlags() & elf::SHF_ALLOC) == 0) return;
    code_.bytes.resize(address - LinkedCode::kAddress);
    code_.bytes += llvm::cantFail(section.getContents());
  }

  uint64_t AddressOf(const llvm::object::SymbolRef& symbol) const {
    return addresses_[llvm::cantFail(symbol.getSection())->getIndex()] +
           llvm::cantFail(symbol.getValue());
  }

  const llvm::object::ELFObjectFileBase& object_;
  LinkedCode code_;
  std::vector<uint64_t> addresses_;  // By section.
};

}  // namespace

absl::StatusOr<std::string> LinkSharedObject(std::string_view object) {
  const auto file = llvm::cantFail(
      llvm::object::ELF64LEObjectFile::create(llvm::MemoryBufferRef(object, "kernel")));
  OPKILN_ASSIGN_OR_RETURN(const LinkedCode code, Linker(file).Link());
  return WriteSharedObject(code);
}

}  // namespace opkiln
