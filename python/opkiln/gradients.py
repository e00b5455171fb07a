"""Backward graphs. docs/gradients.md describes them."""

from dataclasses import dataclass, field

from opkiln import relay, request
from opkiln.errors import GraphError
from opkiln.graph import Graph
from opkiln.request import Source


@dataclass(frozen=True)
class _BackwardGraph(Graph):
    """Its text has only primitives, so a higher derivative starts from the user's graph again."""

    origin: bytes = field(repr=False)
    steps: tuple[tuple[str, ...], ...]


def grad(source: Source, *inputs: str) -> Graph:
    """The backward pass of a graph, for the inputs with these names, or for all that are floats.

    It takes the same inputs, and then `grad.NAME` for each output that is a float. It gives
    `grad.NAME` for each of `inputs`. No server is needed.
    """
    if isinstance(source, _BackwardGraph):
        origin, steps = source.origin, (*source.steps, inputs)
    else:
        origin, steps = request.contents_of(source), (inputs,)
    try:
        return _BackwardGraph(relay.differentiate(origin, steps), origin, steps)
    except GraphError as error:
        raise request.explained(error, source) from None
