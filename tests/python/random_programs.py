"""Small random PyTorch programs, with views, offsets, aliases, writes, dtypes and changing sizes.

A seed fixes the program and its calls. Inputs are multiples of a quarter, so most arithmetic is
exact in any order. What is not exact is kept away from comparisons and casts, which would magnify
it.
"""

import random
import re
import warnings
from dataclasses import dataclass

import torch

# X and Y are earlier values, D is an axis and T a dtype.
VIEWS = """
    X.transpose(0, -1) | X[1:] | X[..., :-1] | X[..., ::2] | X[0] | X[..., -1] | X[:0] | X[1:2]
    X.unsqueeze(D) | X.squeeze() | X.detach() | X.flatten() | X.reshape(-1, X.shape[-1])
    X.view(-1) | X[None].expand(2, *X.shape) | X.diagonal() | X.chunk(2, D)[1] | X.unbind(D)[0]
    X.movedim(D, -1) | X[..., X.shape[-1] // 2 :] | X.as_strided((2, 2), (1, 2))
    X.as_strided((3,), (1,), 1) | X.unfold(D, 2, 1) | X.contiguous() | X.view_as(X) | X.to(T)
    X.narrow(D, 1, 1) | X.expand_as(Y)
"""
EXACT = """
    X + Y | X - Y | X * Y | X * 2 | X + 1 | 1 - X | -X | X * -0.5 | X.clone() | X.sum(D) | X.sum()
    X.sum(D, keepdim=True) | X.cumsum(D) | X.flip(D) | X.roll(1, D) | torch.cat([X, Y], D)
    X.tril() | torch.stack([X, Y], D) | F.pad(X, (1, 2), value=-1) | F.pad(X, (-1, 1))
    X.repeat(2, 1, 1, 1) | torch.zeros_like(X) | torch.full_like(X, 3) | X + X.shape[D]
    X @ Y.transpose(0, -1) | X.double() | X * torch.arange(X.shape[-1])
    X.index_select(D, torch.tensor([1, 0, 1])) | X[torch.tensor([-1, 0])]
    X.gather(D, torch.zeros_like(X, dtype=torch.int64))
    X.index_add(D, torch.arange(X.shape[D]), X) | X.new_ones(X.shape[-1])
    X.contiguous(memory_format=torch.channels_last) | X.permute(0, 2, 3, 1)
    F.conv2d(X, X.new_ones(2, X.shape[1], 1, 1))
    F.conv2d(X, X.new_ones(1, X.shape[1], 3, 3), padding=1) | F.conv2d(X, Y)
    torch.select_scatter(X, X.select(D, 0) * 2, D, 0) | torch.add(X, Y, alpha=2)
"""
# These jump, or their gradients do.
DISCONTINUOUS = """
    X > Y | X == 0 | torch.where(X > 0, X, Y) | X.masked_fill(X < 0, 2) | X.relu() | X.abs()
    X.sgn() | X.clamp(-1, 1) | torch.maximum(X, Y) | X.amax(D) | X.max(D)[0] | X.argmin(D)
    X.floor() | X % 2 | X.any(D) | X.long() | F.max_pool2d(X, 2) | X.sort(dim=D, stable=True)[0]
    X.half() | X.bfloat16()
"""
INEXACT = """
    X.tanh() | X.sigmoid() | X.softmax(D) | X.mean(D) | X.var(D, correction=0) | X / 3 | F.gelu(X)
    F.layer_norm(X, X.shape[-1:], eps=1) | F.avg_pool2d(X, 3, 1, 1) | X.logsumexp(D) | X.sin() * Y
"""
WRITES = """
    X.mul_(2) | X.add_(1) | X.add_(Y) | X.sub_(Y.sum()) | X.copy_(Y) | X.zero_() | X.fill_(3)
    X.neg_() | X[0].mul_(-1) | X[..., 1:].add_(2) | X.fill_diagonal_(0)
    X.index_fill_(D, torch.tensor([0]), 1) | X.index_put_((torch.tensor([0]),), X[-1] * 2)
    X.copy_(X.flip(D)) | X.transpose(0, -1)[0].zero_() | X.cumsum_(D) | X.detach().add_(1)
    X.addcmul_(Y, Y) | torch.mul(Y, 2, out=X)
"""
FAMILIES = {
    name: re.split(r"\s*[|\n]\s*", text.strip())
    for name, text in {
        "view": VIEWS,
        "exact": EXACT,
        "discontinuous": DISCONTINUOUS,
        "inexact": INEXACT,
        "write": WRITES,
    }.items()
}
WEIGHTS = {"view": 5, "exact": 6, "discontinuous": 2, "inexact": 1, "write": 4}
FLOATS = [torch.float32] * 4 + [torch.float64]
OTHERS = [torch.int64, torch.int32, torch.int16, torch.bool, torch.float16, torch.bfloat16]
SHAPES = ["nm", "nm", "nm", "nm", "m", "n1", "mn", "", "knm", "kknm", "k1nm", "kk11"]
LAYOUTS = ["dense"] * 4 + ["offset", "permuted", "gaps", "channels last", "expanded"]
ARENA = 2048  # Elements, enough for any input at any offset.


@dataclass(frozen=True)
class Input:
    letters: str  # Each stands for an extent.
    dtype: torch.dtype
    needs_gradient: bool


@dataclass(frozen=True)
class Call:
    seed: int
    sizes: dict
    layouts: list
    shares_memory: bool  # Whether inputs of one kind are views of one tensor.

    def make(self, inputs):
        """Returns the arguments, the tensors that they are views of, and those tensors' leaves."""
        rng, generator = random.Random(self.seed), torch.Generator().manual_seed(self.seed)
        arguments, bases, leaves, shared = [], [], [], {}
        for given, layout in zip(inputs, self.layouts, strict=True):
            shape = [self.sizes[letter] for letter in given.letters]
            strides = strides_for(shape, layout)
            span = max(1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True)), 0)
            offset = rng.randrange(12) if layout == "offset" or self.shares_memory else 0
            kind = given.dtype, given.needs_gradient
            if not self.shares_memory or kind not in shared:
                size = ARENA if self.shares_memory else offset + span
                values = torch.randint(-8, 9, [size], generator=generator)
                values = values / 4 if given.dtype.is_floating_point else values
                leaves.append(values.to(given.dtype).requires_grad_(given.needs_gradient))
                bases.append(leaves[-1].clone())
                shared[kind] = bases[-1]
            arguments.append(shared[kind].as_strided(shape, strides, offset))
            if layout == "dense" and not self.shares_memory and rng.random() < 0.7:
                bases[-1] = arguments[-1] = arguments[-1].clone()
        return arguments, bases, leaves


def strides_for(shape, layout):
    order = list(range(len(shape)))
    if layout == "permuted":
        order.reverse()
    if layout == "channels last" and len(shape) == 4:
        order = [0, 2, 3, 1]
    strides, step = [0] * len(shape), 2 if layout == "gaps" else 1
    for axis in reversed(order):
        strides[axis], step = step, step * max(shape[axis], 1)
    if layout == "expanded" and shape:
        strides[0] = 0
    return strides


class Program:
    def __init__(self, seed):
        rng = self._rng = random.Random(seed)
        self.dynamic = rng.choice([None, None, False, True])
        is_training, usual = rng.random() < 0.5, rng.choice(FLOATS * 2 + OTHERS)
        self.inputs = []
        for _ in range(rng.randint(1, 3)):
            dtype = usual if rng.random() < 0.85 else rng.choice(FLOATS + OTHERS)
            needs_gradient = is_training and dtype.is_floating_point and rng.random() < 0.7
            self.inputs.append(Input(rng.choice(SHAPES), dtype, needs_gradient))
        self.calls = [self._call(None)]
        self.calls += [self._call(self.calls[0]) for _ in range(2)]
        self.is_exact = True
        self.source = self._write()

    def function(self, source=None):
        """A new one each time, since Dynamo keeps its results by code object."""
        scope = {"torch": torch, "F": torch.nn.functional}
        exec(source or self.source, scope)
        return scope["program"]

    def __str__(self):
        lines = [self.source, f"dynamic={self.dynamic}", *map(str, self.inputs + self.calls)]
        return "\n".join(lines)

    def _call(self, first):
        """A later one is mostly so like the first that Dynamo's guards let it through."""
        rng = self._rng
        extents = [0, 1, 1, *[2, 3, 4, 5] * 5, 9]
        sizes = {"1": 1, "k": rng.choice([2, 3]), **{c: rng.choice(extents) for c in "nm"}}
        layouts = [rng.choice(LAYOUTS) for _ in self.inputs]
        if first and rng.random() < 0.6:
            sizes = first.sizes
        if first and rng.random() < 0.8:
            plain = "dense", "offset"
            layouts = [rng.choice(plain) if old in plain else old for old in first.layouts]
        return Call(rng.getrandbits(32), sizes, layouts, rng.random() < (0.3 if first else 0.1))

    def _write(self):
        rng, statements = self._rng, []
        names = [f"x{i}" for i in range(len(self.inputs))]
        header = f"def program({', '.join(names)}):"

        def source(lines, results):
            return "\n    ".join([header, *lines, f"return {', '.join(results)},"])

        wanted = rng.randint(1, 7)
        for _ in range(60):
            if len(statements) == wanted:
                break
            (family,) = rng.choices(list(WEIGHTS), WEIGHTS.values())
            expression = rng.choice(FAMILIES[family])
            if not self.is_exact and (family == "discontinuous" or "T" in expression):
                continue
            name = f"v{len(statements)}"
            choices = self._choose(names)
            # In eager mode, the result of writing to what is being read is undefined.
            reads_other = family == "write" and "Y" in expression
            if reads_other and self._share(source(statements, [choices["X"], choices["Y"]])):
                continue
            line = re.sub(r"\b[XYDT]\b", lambda x, choices=choices: choices[x[0]], expression)
            line = f"{name} = {line}"
            if self._runs(source([*statements, line], [name])):
                statements.append(line)
                names.append(name)
                self.is_exact &= family != "inexact"
        return source(
            statements, [names[-1], *rng.sample(names, rng.randint(0, min(2, len(names))))]
        )

    def _choose(self, names):
        rng = self._rng
        return {
            "X": names[-1] if rng.random() < 0.5 else rng.choice(names),
            "Y": rng.choice(names),
            "D": str(rng.choice([0, -1, -1, 1])),
            "T": str(rng.choice(FLOATS + OTHERS)),
        }

    def _share(self, source):
        x, y = self.function(source)(*self.calls[0].make(self.inputs)[0])
        return x.untyped_storage().data_ptr() == y.untyped_storage().data_ptr()

    def _runs(self, source):
        try:
            with warnings.catch_warnings(action="error"):
                self.function(source)(*self.calls[0].make(self.inputs)[0])
        except (RuntimeError, IndexError, TypeError, ValueError, UserWarning):
            return False
        return True
