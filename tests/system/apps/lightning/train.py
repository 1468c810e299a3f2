"""Fits a line with Lightning, which saves and resumes by itself under Slurm."""
import os
import pathlib
import time

import lightning
import torch

MARK = pathlib.Path(os.environ.get("HOLD_MARK", "held"))


class Line(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
        self.epochs_here = 0

    def training_step(self, batch, _index):
        return (self.layer(batch) - batch.sum(1, keepdim=True)).square().mean()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)

    def on_train_epoch_start(self):
        if self.epochs_here == 0:
            print("starts at step", self.global_step, flush=True)
        self.epochs_here += 1
        # As tests/tools/preload/hold.c does for the compiled applications.
        if str(self.epochs_here) == os.environ.get("HOLD_AT") and not MARK.exists():
            MARK.touch()
            while True:
                time.sleep(1)


torch.manual_seed(1)
model = Line()
trainer = lightning.Trainer(
    max_steps=30, logger=False, enable_checkpointing=False, enable_progress_bar=False,
    enable_model_summary=False)
trainer.fit(model, torch.utils.data.DataLoader(torch.randn(8, 4), batch_size=8))
pathlib.Path("result").write_text(f"{[p.tolist() for p in model.parameters()]}\n")
