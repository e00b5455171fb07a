#include "client/library/writer.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/library/payload.h"
#include "client/runtime/artifact.h"
#include "client/runtime/cpu_features.h"

namespace opkiln::library {
namespace {

#include "client/library/stub.inc"

constexpr std::string_view kPlaceholder = OPKILN_PLACEHOLDER;

absl::Status CheckName(std::string_view function) {
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (function.empty() || function.size() > kPlaceholder.size() ||
      absl::ascii_isdigit(function[0]) || !std::ranges::all_of(function, is_allowed)) {
    return absl::InvalidArgumentError(absl::StrCat("'", function, "' is not a C name of at most ",
                                                   kPlaceholder.size(), " characters"));
  }
  return absl::OkStatus();
}

absl::Status CheckTarget(std::string_view artifact) {
  OPKILN_ASSIGN_OR_RETURN(const auto parts, client::ToStatusOr(runtime::ReadArtifact(artifact)));
  OPKILN_ASSIGN_OR_RETURN(const std::string host, client::ToStatusOr(runtime::HostTarget()));
  const std::string architecture = host.substr(0, host.find("-v"));
  if (parts.target.starts_with(architecture)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a library can be made only for ", architecture, ", not for ", parts.target));
}

template <typename T>
void Append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string MakePayload(std::string_view artifact, std::string_view function,
                        std::span<const Argument> arguments) {
  std::string payload;
  PayloadHeader header = {.argument_count = arguments.size()};
  function.copy(header.function, kNameBytes - 1);
  Append(payload, header);
  for (const Argument& argument : arguments) {
    PayloadArgument entry = {.slot =
                                 argument.slot ? static_cast<int32_t>(*argument.slot) : kNoSlot};
    argument.name.copy(entry.name, kNameBytes - 1);
    Append(payload, entry);
  }
  return payload.append(artifact);
}

// A copy of the stub, which is our own build's and so needs no checks.
class Stub {
 public:
  Stub() : bytes_(reinterpret_cast<const char*>(kStub), sizeof kStub) {}

  absl::Status Rename(std::string_view function) {
    const Elf64_Shdr& table = SectionOf(SHT_DYNSYM);
    char* const names = &bytes_[Sections()[table.sh_link].sh_offset];
    for (const Elf64_Sym& symbol :
         At<Elf64_Sym>(table.sh_offset, table.sh_size / sizeof(Elf64_Sym))) {
      const std::string_view old = names + symbol.st_name;
      if (old == function) {
        return absl::InvalidArgumentError(absl::StrCat("the C library has the name '", old, "'"));
      }
      if (!old.starts_with(kPlaceholder)) continue;
      const std::string name = absl::StrCat(function, old.substr(kPlaceholder.size()));
      std::memcpy(names + symbol.st_name, name.c_str(), name.size() + 1);
    }
    ChainAllSymbols();
    return absl::OkStatus();
  }

  // The note becomes a segment and a section, so that the loader maps the payload and strip keeps
  // it.
  std::string Finish(std::string_view payload) && {
    const std::span segments = At<Elf64_Phdr>(Header().e_phoff, Header().e_phnum);
    const auto last = std::ranges::find(segments.rbegin(), segments.rend(), Elf64_Word{PT_LOAD},
                                        &Elf64_Phdr::p_type);
    const auto note = std::ranges::find(segments.rbegin(), segments.rend(), Elf64_Word{PT_NOTE},
                                        &Elf64_Phdr::p_type);
    const uint64_t page = last->p_align;
    const uint64_t offset = (bytes_.size() / page + 1) * page;
    const uint64_t address = ((last->p_vaddr + last->p_memsz) / page + 1) * page;
    const uint64_t size = payload.size();
    Elf64_Shdr& section = *std::ranges::find(Sections(), note->p_offset, &Elf64_Shdr::sh_offset);
    section = {section.sh_name, SHT_PROGBITS, SHF_ALLOC, address, offset, size, 0, 0, page, 0};
    *note = {PT_LOAD, PF_R, offset, address, address, size, size, page};
    bytes_.resize(offset);
    return std::move(bytes_.append(payload));
  }

 private:
  template <typename T>
  std::span<T> At(uint64_t offset, size_t count) {
    return {reinterpret_cast<T*>(&bytes_[offset]), count};
  }

  const Elf64_Ehdr& Header() { return At<Elf64_Ehdr>(0, 1)[0]; }
  std::span<Elf64_Shdr> Sections() { return At<Elf64_Shdr>(Header().e_shoff, Header().e_shnum); }
  Elf64_Shdr& SectionOf(Elf64_Word type) {
    return *std::ranges::find(Sections(), type, &Elf64_Shdr::sh_type);
  }

  // One bucket, whose chain holds every symbol, is a valid hash table for any names.
  void ChainAllSymbols() {
    const Elf64_Shdr& section = SectionOf(SHT_HASH);
    const std::span words = At<Elf64_Word>(section.sh_offset, section.sh_size / sizeof(Elf64_Word));
    const Elf64_Word symbols = words[1];
    words[0] = 1;
    words[2] = symbols - 1;
    for (Elf64_Word i = 0; i < symbols; ++i) words[3 + i] = i == 0 ? 0 : i - 1;
  }

  std::string bytes_;
};

}  // namespace

absl::StatusOr<std::string> MakeLibrary(std::string_view artifact, std::string_view function,
                                        std::span<const Argument> arguments) {
  OPKILN_RETURN_IF_ERROR(CheckName(function));
  OPKILN_RETURN_IF_ERROR(CheckTarget(artifact));
  Stub stub;
  OPKILN_RETURN_IF_ERROR(stub.Rename(function));
  return std::move(stub).Finish(MakePayload(artifact, function, arguments));
}

}  // namespace opkiln::library
