// Writes position-independent code as an ELF shared object.

#ifndef OPKILN_COMPILER_LLVM_SHARED_OBJECT_H_
#define OPKILN_COMPILER_LLVM_SHARED_OBJECT_H_

#include <cstdint>
#include <string>
#include <vector>

namespace opkiln {

// Code and its constants, with every reference between them resolved.
struct LinkedCode {
  // Where `bytes` start in memory, past a multiple of 4 KiB. AArch64 code depends on it.
  static constexpr uint64_t kAddress = 64;

  struct Function {
    std::string name;
    uint64_t address = 0;
    uint64_t size = 0;
  };

  uint16_t machine = 0;  // ELF's number for the architecture.
  std::string bytes;
  std::vector<Function> functions;
};

// A file that `dlopen` and `objdump` accept too.
std::string WriteSharedObject(const LinkedCode& code);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_LLVM_SHARED_OBJECT_H_
