import sys
from itertools import groupby

if __name__ == "__main__":
    pairs = (line.rstrip("\n").split("\t") for line in sys.stdin)
    for word, group in groupby(pairs, key=lambda pair: pair[0]):
        print(f"{word}\t{sum(int(count) for _, count in group)}")
