"""The optimizers and the driver that runs them."""
