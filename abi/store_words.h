// The GPU kernel with which a runtime passes numbers from the host. It is assembled into every
// cubin, so that a machine which loads cubins never needs the driver's compiler.

#ifndef OPKILN_ABI_STORE_WORDS_H_
#define OPKILN_ABI_STORE_WORDS_H_

#include <cstddef>
#include <string_view>

namespace opkiln::abi {

inline constexpr const char* kStoreWordsSymbol = "store_words";
inline constexpr size_t kWordsPerStore = 128;

// PTX, without a module's header. Thread i copies word i of the parameters.
inline constexpr std::string_view kStoreWordsEntry = R"(
.visible .entry store_words(.param .u64 to, .param .align 8 .b8 words[1024]) {
  .reg .b32 %thread;
  .reg .b64 %offset, %address, %word;
  mov.u32 %thread, %tid.x;
  mul.wide.u32 %offset, %thread, 8;
  mov.u64 %address, words;
  add.u64 %address, %address, %offset;
  ld.param.u64 %word, [%address];
  ld.param.u64 %address, [to];
  cvta.to.global.u64 %address, %address;
  add.u64 %address, %address, %offset;
  st.global.u64 [%address], %word;
  ret;
}
)";

}  // namespace opkiln::abi

#endif  // OPKILN_ABI_STORE_WORDS_H_
