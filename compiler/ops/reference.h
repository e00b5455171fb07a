#ifndef OPKILN_COMPILER_OPS_REFERENCE_H_
#define OPKILN_COMPILER_OPS_REFERENCE_H_

#include <string>

namespace opkiln {

// The text of docs/operators.md.
std::string OperatorReference();

}  // namespace opkiln

#endif  // OPKILN_COMPILER_OPS_REFERENCE_H_
