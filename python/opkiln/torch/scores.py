"""Finds attention that a graph spells out as a product, a softmax and another product.

One kernel computes all of that without storing the scores. So they must not be saved for the
backward pass, and no region may end among them.
"""

from collections.abc import Iterable

from torch.fx import Node

from opkiln.torch.dropout import keep_mask
from opkiln.torch.lowering.call import aten
from opkiln.torch.sizes import Dimensions, product
from opkiln.torch.translate import is_tensor, refusal

_PRODUCTS = (aten.bmm.default, aten.baddbmm.default, aten.mm.default)
_SOFTMAXES = (aten._softmax.default, aten._safe_softmax.default)
# As in the compiler, which gives no attention kernel outside these.
_FEW_POSITIONS = 16
_MAX_HEAD_SIZE = 512


def score_nodes(nodes: Iterable[Node]) -> set[Node]:
    """Those with a value for each score, from the first product up to the second."""
    listed = list(nodes)
    softmaxes = [node for node in listed if _is_softmax_of_rows(node)]
    after_products = _after_products(listed) if softmaxes else set()
    found: set[Node] = set()
    for softmax in after_products.intersection(softmaxes):
        scores = _connected(softmax, after_products)
        readers = {user for node in scores for user in node.users} - scores
        if any(reader.target in _PRODUCTS for reader in readers):
            masks = (x for node in scores for x in node.all_input_nodes if x.target is keep_mask)
            found.update(scores, masks)
    return found


def _is_softmax_of_rows(node: Node) -> bool:
    return node.target in _SOFTMAXES and node.args[1] in (-1, node.meta["val"].dim() - 1)


def _may_give_scores(node: Node) -> bool:
    if node.target not in _PRODUCTS:
        return False
    right = node.args[-1]
    assert isinstance(right, Node)
    head_size = right.meta["val"].shape[-2]
    lengths = node.meta["val"].shape[-2:]
    is_narrow = not isinstance(head_size, int) or head_size <= _MAX_HEAD_SIZE
    return is_narrow and all(not isinstance(n, int) or n > _FEW_POSITIONS for n in lengths)


def _keeps_count(node: Node, operand: Node) -> bool:
    dimensions = Dimensions()
    before, after = (product(dimensions.extents(x.meta["val"].shape)) for x in (operand, node))
    return before == after


def _after_products(nodes: list[Node]) -> set[Node]:
    """Products that may give scores, and what a kernel computes from them with as many elements."""
    found: set[Node] = set()
    for node in nodes:
        if node.op != "call_function" or not is_tensor(node):
            continue
        follows = node.target not in _PRODUCTS and any(
            operand in found and _keeps_count(node, operand) for operand in node.all_input_nodes
        )
        if (follows or _may_give_scores(node)) and refusal(node) is None:
            found.add(node)
    return found


def _connected(start: Node, among: set[Node]) -> set[Node]:
    """The walk ends at a product, whose operands are no scores."""
    found, pending = {start}, [start]
    while pending:
        node = pending.pop()
        operands = [] if node.target in _PRODUCTS else node.all_input_nodes
        users = (user for user in node.users if user.target not in _PRODUCTS)
        neighbours = among.intersection([*operands, *users]) - found
        found |= neighbours
        pending += neighbours
    return found
