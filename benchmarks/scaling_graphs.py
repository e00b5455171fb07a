"""Families of graphs in the text form, of any number of nodes and any size of tensor.

Seeded choices of operators, constants and shapes keep simplification and the sharing of equal
kernels from shrinking them.
"""

import random


class Graph:
    """Counts nodes as the limit on a request does: inputs and operators."""

    def __init__(self, rows, columns):
        self.rows, self.columns = rows, columns
        self.random = random.Random(0)
        self.lines = []
        self.nodes = 0

    def input(self, *shape):
        self.nodes += 1
        self.lines.append(f"input t{self.nodes}: f32{list(shape or (self.rows, self.columns))}")
        return f"t{self.nodes}"

    def add(self, expression):
        """Takes one operator."""
        self.nodes += 1
        self.lines.append(f"t{self.nodes} = {expression}")
        return f"t{self.nodes}"

    def constant(self):
        return f"{self.random.uniform(0.1, 0.9):.6f}"

    def combine(self, a, b):
        forms = ("{} + {}", "{} - {}", "{} * {}", "maximum({}, {})")
        return self.add(self.random.choice(forms).format(a, b))


def elementwise_chain(graph, nodes):
    x, y = graph.input(), graph.input()
    while graph.nodes < nodes:
        if graph.random.random() < 0.05:
            x = graph.add(f"tanh({x})")
        else:
            x = graph.combine(x, graph.random.choice((y, graph.constant())))
    graph.lines.append(f"output {x}")


def optimiser_updates(graph, nodes):
    """Independent Adam steps, no two of one shape."""
    while graph.nodes + 16 <= nodes:
        shape = (graph.rows + graph.nodes // 16, graph.columns - graph.random.randrange(16))
        weight, grad, m, v = (graph.input(*shape) for _ in range(4))
        new_m = graph.add(f"{graph.add(f'{m} * 0.9')} + {graph.add(f'{grad} * 0.1')}")
        square = graph.add(f"{graph.add(f'{grad} * {grad}')} * 0.001")
        new_v = graph.add(f"{graph.add(f'{v} * 0.999')} + {square}")
        root = graph.add(f"{graph.add(f'sqrt({new_v})')} + 1e-8")
        step = graph.add(f"{graph.add(f'{new_m} / {root}')} * {graph.constant()}")
        new_weight = graph.add(f"{weight} - {step}")
        graph.lines.append(f"assign {weight} = {new_weight}; assign {m} = {new_m}")
        graph.lines.append(f"assign {v} = {new_v}")


def normalisation_chain(graph, nodes):
    x, bias = graph.input(), graph.input(graph.columns)
    while graph.nodes + 4 <= nodes:
        norm = graph.random.choice(("layer_norm", "rms_norm", "softmax"))
        scaled = graph.add(f"{graph.add(f'{norm}({x})')} * {graph.constant()}")
        x = graph.add(f"{graph.combine(scaled, bias)} + {x}")
    graph.lines.append(f"output {x}")


def random_dag(graph, nodes):
    """Each node takes a value that has no user yet, and one that may have many."""
    values = [graph.input() for _ in range(8)]
    unused = list(values)
    while graph.nodes < nodes:
        first = unused.pop(graph.random.randrange(len(unused)))
        reach = graph.random.choice((8, 64, len(values)))
        values.append(graph.combine(first, graph.random.choice(values[-reach:])))
        unused.append(values[-1])
    graph.lines.append(f"output {', '.join(unused)}")


def stencil_chain(graph, nodes):
    """Each step mixes every element with both its neighbours along one axis."""
    x = graph.input()
    while graph.nodes + 6 <= nodes:
        axis = graph.random.randrange(2)
        padded = graph.add(f"pad({x}, 1, 1, axes={axis})")
        before = graph.add(f"slice({padded}, 0, -2, axes={axis})")
        after = graph.add(f"slice({padded}, 2, {2**40}, axes={axis})")
        mixed = graph.add(f"{graph.add(f'{before} + {after}')} * {graph.constant()}")
        x = graph.add(f"{x} + {mixed}")
    graph.lines.append(f"output {x}")


FAMILIES = {
    family.__name__: family
    for family in (
        elementwise_chain,
        optimiser_updates,
        normalisation_chain,
        random_dag,
        stencil_chain,
    )
}


def graph_text(family, nodes, rows, columns):
    """Has at most `nodes` nodes, and lacks less than one step of the family."""
    graph = Graph(rows, columns)
    FAMILIES[family](graph, nodes)
    return "\n".join(graph.lines) + "\n"
