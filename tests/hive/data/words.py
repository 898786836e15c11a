import sys

if __name__ == "__main__":
    for line in sys.stdin:
        for word in line.split():
            print(f"{word}\t1")
