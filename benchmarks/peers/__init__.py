"""Times the examples on opkiln, Inductor and XLA."""
