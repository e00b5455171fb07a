// NumPy's .npy files.

#ifndef OPKILN_CLI_NPY_H_
#define OPKILN_CLI_NPY_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/runtime/signature.h"

namespace opkiln::cli {

// Fills a dense `tensor` from a file of its dtype and shape, in format version 1, 2 or 3 and in any
// byte and axis order. [] and [1] count as one shape. bf16, which NumPy lacks, is read from
// two-byte void or uint16 data. Errors name the file.
absl::Status ReadNpy(const std::string& path, const runtime::TensorRef& tensor);

absl::StatusOr<std::vector<int64_t>> ReadNpyShape(const std::string& path);

// bf16 is written as two-byte void, as `numpy.save` writes that of ml_dtypes.
absl::Status WriteNpy(const std::string& path, const runtime::TensorRef& tensor);

// "NAME.npy", with each slash spelt "%2F", so that no name leads out of a folder.
std::string NpyFileName(std::string_view tensor_name);

}  // namespace opkiln::cli

#endif  // OPKILN_CLI_NPY_H_
