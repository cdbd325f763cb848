"""Work for the Python interpreter: calls, objects, containers and text. Usage: script.py ROUNDS"""

import heapq
import json
import re
import sys
import zlib
from collections import Counter


class Vector:
    def __init__(self, x, y):
        self.x = x
        self.y = y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def scaled(self, factor):
        return Vector(self.x * factor, self.y * factor)


def orbit(steps):
    position, velocity = Vector(1.0, 0.0), Vector(0.0, 1.0)
    for _ in range(steps):
        velocity += position.scaled(-0.01)
        position += velocity.scaled(0.01)
    return round(position.x, 6)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def primes(limit):
    crossed_out = set()
    for n in range(2, limit):
        if n not in crossed_out:
            crossed_out.update(range(n * n, limit, n))
            yield n


def shortest_path(side, seed):
    settled, frontier = {}, [(0, 0, 0)]
    while frontier:
        distance, x, y = heapq.heappop(frontier)
        if (x, y) in settled:
            continue
        settled[x, y] = distance
        for u, v in (x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1):
            if 0 <= u < side and 0 <= v < side:
                heapq.heappush(frontier, (distance + (u * v + seed) % 9 + 1, u, v))
    return settled[side - 1, side - 1]


def commonest_words(seed):
    text = " ".join(f"w{(n * n + seed) % 101:x}" for n in range(2000))
    counts = json.loads(json.dumps(Counter(re.findall(r"\w+", text))))
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:3]


def main(rounds):
    checksum = 0
    for n in range(rounds):
        results = orbit(1000 + n), fibonacci(18), sum(primes(5000)), shortest_path(25, n), commonest_words(n)
        checksum = zlib.crc32(repr(results).encode(), checksum)
    print(f"{rounds} rounds, checksum {checksum:08x}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
