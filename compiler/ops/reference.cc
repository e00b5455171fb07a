#include "compiler/ops/reference.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "compiler/ops/registry.h"

namespace opkiln {
namespace {

constexpr std::string_view kIntroduction = R"(# Operators

<!-- Written by `./dev bazel run //compiler/ops:print_reference > docs/operators.md`. -->

These are the operators of the [text form](text-form.md) and the Graph message; `opkiln ops` lists
them too. Each expands into primitives when a request is imported, so all of them fuse. A request
can also [define its own](custom-operators.md).

In a signature, `?` marks what may be left out and `*` takes one or more tensors.

| Type | Is |
| --- | --- |
| none | A data operand. They share one dtype, from the column "Dtypes", and a literal takes it. |
| `wide` | The same, but it may be f32 beside f16 or bf16 data, and a literal then is. |
| `index`, `condition`, `tensor` | An operand of any integer type, of bool, or of any dtype. |
| `int`, `float`, `bool`, `word`, `dtype` | An attribute, known at compile time. |
| `number` | One that must be a value of the result's dtype. |
| `extent`, `shape` | A whole number or a product of dimensions, and a list of those. |
| `ints`, `floats` | A list. One number stands for a list of one. |

- Elementwise operands broadcast by NumPy's rules. A result has the data's dtype unless stated.
- A negative axis counts from the end. A reduction without `axes` takes all, and `axes=[]` none.
- An index that is negative or too large fails the launch.
- Where one element is expected, its shape is `[1]` or `[]`. A channel vector has shape `[C]`.
- An operator whose constants do not fit f16 or bf16 runs in f32, and rounds its result once.
- Any extent may be a dimension, unless the row says "static".
- The operators of Ascend's TBE and PyPTO take more dtypes and ranks here than there.
)";

}  // namespace

std::string OperatorReference() {
  std::string text(kIntroduction);
  std::string_view family;
  for (const Operator& op : AllOperators()) {
    if (op.family != family) {
      absl::StrAppend(&text, "\n## ", op.family,
                      "\n\n| Operator | Dtypes | Result | Example |\n| --- | --- | --- | --- |\n");
    }
    family = op.family;
    absl::StrAppend(&text, "| `", FormatSignature(op.signature), "` | ",
                    AcceptedDTypes(op).empty() ? "" : DTypeClassName(op.dtypes), " | ", op.summary,
                    " | `", op.example, "` |\n");
  }
  return text;
}

}  // namespace opkiln
