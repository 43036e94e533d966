"""Runs a generator of GPU kernels over a range of seeds.

Its `check` module has `describe(seed)`, `verdict(seed, on_gpu)` and `REWRITES`: a remark's words
for each rewrite that is counted.
"""

import argparse
import collections
import functools
import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor

from tilewright import FallbackWarning

AGREES, STOCK_IS_WRONG = "agrees", "stock is wrong"


def judge(verdict, seed, on_gpu):
    """For a pool of workers: an exception is a fault too."""
    warnings.simplefilter("error", FallbackWarning)
    try:
        return seed, *verdict(seed, on_gpu)
    except Exception as error:
        return seed, f"{type(error).__name__}: {str(error)[-300:]}", ""


def main(check):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    parser.add_argument("--gpu", action="store_true", help="run both binaries on a GPU")
    parser.add_argument("--show", action="store_true", help="print each kernel that fails")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    verdicts, rewrites = collections.Counter(), collections.Counter()
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        work = functools.partial(judge, check.verdict, on_gpu=args.gpu)
        for seed, verdict, remarks in pool.map(work, range(args.first, args.last + 1)):
            if verdict not in (AGREES, STOCK_IS_WRONG):
                print(f"seed {seed}: {verdict}", flush=True)
                if args.show:
                    print(check.describe(seed), remarks, sep="\n")
                verdict = "faults"
            verdicts[verdict] += 1
            if verdict == AGREES:
                rewrites.update(name for name, text in check.REWRITES.items() if text in remarks)
    print(dict(verdicts), "of which agree with:", dict(rewrites))
    return "faults" in verdicts
