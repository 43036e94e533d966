"""python -m gpu_generator FIRST LAST [--gpu] [--show]"""

import sys

import seeds
from gpu_generator import check

if __name__ == "__main__":
    sys.exit(seeds.main(check))
