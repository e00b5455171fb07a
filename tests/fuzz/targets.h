// The readers of untrusted bytes, as functions that abort when something is wrong.

#ifndef OPKILN_TESTS_FUZZ_TARGETS_H_
#define OPKILN_TESTS_FUZZ_TARGETS_H_

#include <string_view>

namespace opkiln::fuzz {

// Each returns whether the reader took the bytes.
bool TextForm(std::string_view bytes);
bool GraphKernel(std::string_view bytes);
bool Validator(std::string_view bytes);  // Of a binary Graph message.
bool ArtifactLoader(std::string_view bytes);

}  // namespace opkiln::fuzz

#endif  // OPKILN_TESTS_FUZZ_TARGETS_H_
