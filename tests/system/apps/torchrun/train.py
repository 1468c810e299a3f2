"""Fits a line with two workers. When any of them gets SIGUSR1, they save and exit."""
import os
import pathlib
import signal
import time

import torch
import torch.distributed as dist

MARK = pathlib.Path(os.environ.get("HOLD_MARK", "held"))

asked = torch.zeros(1)
signal.signal(signal.SIGUSR1, lambda *_: asked.fill_(1))
dist.init_process_group("gloo")
rank = dist.get_rank()
checkpoint = pathlib.Path(f"state.{rank}.pt")

torch.manual_seed(rank)
batch = torch.randn(8, 4)
first, weights = torch.load(checkpoint) if checkpoint.exists() else (0, torch.zeros(4))
if rank == 0:
    print("starts at step", first, flush=True)

for step in range(first, 30):
    # As tests/tools/preload/hold.c does for the compiled applications.
    if rank == 0 and str(step - first) == os.environ.get("HOLD_AT") and not MARK.exists():
        MARK.touch()
        while not asked:
            time.sleep(0.05)
    anyone_asked = asked.clone()
    dist.all_reduce(anyone_asked)
    if anyone_asked:
        torch.save((step, weights), checkpoint)
        break
    gradient = batch.T @ (batch @ weights - batch.sum(1))
    dist.all_reduce(gradient)
    weights -= 0.01 * gradient
else:
    if rank == 0:
        pathlib.Path("result").write_text(f"{weights.tolist()}\n")
dist.destroy_process_group()
