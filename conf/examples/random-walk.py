#!/usr/bin/env python3
"""A program that can be evicted.

On SIGUSR1 it saves and exits, and when it is run again it goes on from there.
random-walk.c is the same in C.

    tidynode-evict ./random-walk.py STEPS [MICROSECONDS_PER_STEP]
"""

import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import List, NamedTuple


class Walk(NamedTuple):
    step: int
    random: int
    position: int


def take_step(walk: Walk) -> Walk:
    random = (walk.random * 6364136223846793005 + 1) % 2**64
    return Walk(walk.step + 1, random, walk.position + (1 if random >> 63 else -1))


def save(walk: Walk, path: Path) -> None:
    """Under another name first, so that a save that is cut short leaves the last one intact."""
    draft = path.with_suffix(".new")
    with draft.open("w") as file:
        json.dump(walk, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def main(steps: int, pause_us: int = 0) -> None:
    rank = int(os.environ.get("SLURM_PROCID", "0"))
    path = Path(f"walk.{rank}.json")
    walk = Walk(*json.loads(path.read_text())) if path.exists() else Walk(0, rank + 1, 0)

    # A handler only takes note. The program saves between two steps, where its state is whole.
    requests: List[int] = []
    signal.signal(signal.SIGUSR1, lambda number, _frame: requests.append(number))
    print(f"rank {rank} starts at step {walk.step}", flush=True)

    while walk.step < steps:
        walk = take_step(walk)
        if requests:
            print(f"rank {rank} saves at step {walk.step}")
            save(walk, path)
            return
        if pause_us:
            time.sleep(pause_us / 1e6)
    print(f"rank {rank} ends at position {walk.position}")
    # Kept, in case another rank is evicted and the job is run again.
    save(walk, path)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(f"usage: {sys.argv[0]} STEPS [MICROSECONDS_PER_STEP]")
    main(*map(int, sys.argv[1:]))
