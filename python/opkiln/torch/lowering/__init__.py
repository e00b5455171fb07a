"""ATen operators in terms of opkiln's. Importing a module here adds its rows to the table."""

from opkiln.torch.lowering import (  # noqa: F401
    activations,
    attention,
    convolutions,
    creation,
    indexing,
    losses,
    norms,
    pointwise,
    pooling,
    products,
    programs,
    reductions,
    resampling,
    scatters,
    shapes,
    views,
)
