"""python -m gpu_generator FIRST LAST [--gpu] [--show]"""

import argparse
import collections
import functools
import multiprocessing
import os
import sys

from gpu_generator import check

REWRITES = {
    "factors": " divides ",
    "masks": "holds in every lane",
    "small indices": "small indices: ",
    "layouts": "layouts changed",
    "barriers": "keep accesses in order",
    "withheld": "withheld",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    parser.add_argument("--gpu", action="store_true", help="also run both binaries")
    parser.add_argument("--show", action="store_true", help="print each kernel that fails")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    verdicts, rewrites = collections.Counter(), collections.Counter()
    with multiprocessing.get_context("spawn").Pool(args.jobs) as pool:
        work = functools.partial(check.judge, on_gpu=args.gpu)
        for seed, verdict, remarks in pool.imap_unordered(work, range(args.first, args.last + 1)):
            if verdict not in (check.AGREES, check.STOCK_IS_WRONG):
                print(f"seed {seed}: {verdict}", flush=True)
                if args.show:
                    case = check.case_for(seed)[0]
                    print(case.source, vars(case) | {"lines": ...}, remarks, sep="\n")
                verdict = "faults"
            verdicts[verdict] += 1
            if verdict == check.AGREES:
                rewrites.update(name for name, text in REWRITES.items() if text in remarks)
    print(dict(verdicts), "of which agree with:", dict(rewrites))
    return "faults" in verdicts


if __name__ == "__main__":
    sys.exit(main())
