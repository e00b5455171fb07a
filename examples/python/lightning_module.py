"""Trains an autoencoder under Lightning."""

import lightning
import torch
from torch import nn

import opkiln.torch


class Autoencoder(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 64))

    # Not all of training_step, since printing and self.log would break the graph.
    @torch.compile(backend="opkiln")
    def loss_of(self, batch: torch.Tensor) -> torch.Tensor:
        return nn.functional.mse_loss(self.layers(batch), batch)

    def training_step(self, batch: torch.Tensor) -> torch.Tensor:
        loss = self.loss_of(batch)
        print(f"step {self.global_step:2}: loss {loss.item():.3f}")
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=1e-2)


trainer = lightning.Trainer(max_epochs=1, barebones=True)
trainer.fit(Autoencoder(), iter(torch.randn(30, 32, 64)))
print(opkiln.torch.report())
