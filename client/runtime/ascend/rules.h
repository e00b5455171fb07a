// The checks of a tile program that need no memory.

#ifndef OPKILN_CLIENT_RUNTIME_ASCEND_RULES_H_
#define OPKILN_CLIENT_RUNTIME_ASCEND_RULES_H_

#include <span>

#include "abi/tile_program.h"
#include "client/runtime/ascend/fault.h"
#include "client/runtime/ascend/unified_buffer.h"

namespace opkiln::runtime::ascend {

// Checks that its operands exist, and that the chip has it for their types. All other checks
// require this.
Fault CheckForm(const abi::tile::Function& function, const abi::tile::Instruction& instruction);

// Checks that the valid parts of its tiles fit each other, and that its scratch is large enough.
Fault CheckShapes(const abi::tile::Instruction& instruction, std::span<const View> views);

}  // namespace opkiln::runtime::ascend

#endif  // OPKILN_CLIENT_RUNTIME_ASCEND_RULES_H_
