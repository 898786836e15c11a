"""The usual Hadoop Streaming mapper for word count."""

import sys


def main() -> None:
    write = sys.stdout.write
    for line in sys.stdin:
        for word in line.split():
            write(f"{word}\t1\n")


if __name__ == "__main__":
    main()
