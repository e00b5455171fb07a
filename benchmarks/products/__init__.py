"""Matrix products, beside ATen, oneDNN, OpenBLAS, Inductor and XLA."""
