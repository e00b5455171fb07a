"""A user's operator. Its statements join the region's, so it fuses like any other."""

from opkiln.torch.lowering.call import Call, Tensor, lowers, renamed
from opkiln.torch.operators.program import program_of, substitute
from opkiln.torch.operators.run import run
from opkiln.value import Scope, Value


@lowers(run)
def _run(call: Call, inputs: list[Tensor], text: str) -> list[Value]:
    program, scope = program_of(text), Scope.current()
    sizes = program.dimensions([x.shape for x in inputs])
    names = {name: n if isinstance(n, int) else f"({n})" for name, n in sizes.items()}

    def extents(shape: tuple[int | str, ...]) -> list[int | str]:
        return [
            n if isinstance(n, int) else sizes.get(str(n)) or substitute(n, names) for n in shape
        ]

    for i, (x, given) in enumerate(zip(inputs, program.inputs, strict=True)):
        names[f"arg{i}"] = renamed(x, x.shape, extents(given.shape)).name
    names |= {name: scope.new_name() for name in program.value_names}
    for statement in program.statements:
        scope.add(substitute(statement, names))
    return [
        renamed(Value(scope, str(names[name])), extents(y.shape), shape)
        for name, y, shape in zip(program.output_names, program.outputs, call.shapes, strict=True)
    ]
