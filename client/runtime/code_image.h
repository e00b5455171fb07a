#ifndef OPKILN_CLIENT_RUNTIME_CODE_IMAGE_H_
#define OPKILN_CLIENT_RUNTIME_CODE_IMAGE_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "abi/artifact.h"
#include "client/runtime/status.h"

namespace opkiln::runtime {

// An ELF shared object, mapped from memory. Unlike dlopen, this needs no file, descriptor or
// process-wide lock. No page is ever writable and executable at once.
class CodeImage {
 public:
  // Refuses code for another architecture, and code that would need a dynamic linker. Keeps no
  // reference to `elf`.
  static Result<CodeImage> Load(std::string_view elf);

  // An image without functions.
  CodeImage() = default;

  // Null if there is no such exported function. Valid while the image lives, also after a move.
  abi::StepFunction Find(std::string_view symbol) const;

  // All of the mapping, with the constants. Empty for an image without functions.
  std::span<const std::byte> memory() const {
    return {mapping_.get(), mapping_.get_deleter().size};
  }

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* base) const;
  };

  std::unique_ptr<std::byte, Unmap> mapping_{nullptr, Unmap{0}};
  std::map<std::string, size_t, std::less<>> function_offsets_;
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_CODE_IMAGE_H_
