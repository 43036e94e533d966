"""python -m dot_generator FIRST LAST [--gpu] [--show]"""

import sys

import seeds
from dot_generator import check

if __name__ == "__main__":
    sys.exit(seeds.main(check))
