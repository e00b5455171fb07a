#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "client/library/writer.h"
#include "client/runtime/signature.h"

namespace opkiln::library {
namespace {

#include "client/library/c_types.inc"

constexpr std::string_view kHeader = R"(/* Written by opkiln, for $0. */

$1
#ifdef __cplusplus
extern "C" {
#endif

/* Runs the kernel. Returns null, or a message that is valid until this thread's next call.
 * Without `threads`, the library starts threads of its own. An extent of -1 is dynamic.
 *
$2 */
const char* $3(const struct OpkilnTensor* tensors, const struct OpkilnThreads* threads);

#ifdef __cplusplus
}
#endif
)";

std::string_view UseOf(abi::Access access) {
  if (access == abi::Access::kRead) return "input";
  return access == abi::Access::kWrite ? "output" : "input, updated in place";
}

}  // namespace

std::string MakeHeader(const client::CompiledKernel& kernel, std::string_view function) {
  std::string tensors;
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const auto& [name, argument, slot] = kernel.parameters[i];
    // A name must neither end the comment nor seem to start another.
    absl::StrAppend(&tensors, " *   tensors[", i, "]  ", absl::StrReplaceAll(name, {{"/", " / "}}),
                    ": ", runtime::TypeName(argument.dtype, argument.shape), ", ",
                    UseOf(argument.access), "\n");
  }
  const std::string_view types(reinterpret_cast<const char*>(kCTypes), sizeof kCTypes);
  return absl::Substitute(kHeader, kernel.target, types, tensors, function);
}

}  // namespace opkiln::library
