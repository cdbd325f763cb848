"""Writes small random C programs that end and have no undefined behaviour.

All arithmetic is unsigned, every loop has a fixed bound, and each call burns one unit of a global fuel,
so that functions may call each other freely.

Each statement carries the macro HIT, which is empty in a normal build. With -DCOUNTING the program counts
its own statements and prints "LINE COUNT" pairs on stderr: answers that owe nothing to a line table.
"""

import random

FUNCTIONS = 4
FUEL = 24
DEEPEST = 3

_PRELUDE = f"""\
#include <stdio.h>

#ifdef COUNTING
static unsigned hits[10000];
#define HIT hits[__LINE__]++,
#define HIT_JUMP hits[__LINE__]++;
__attribute__((destructor)) static void print_hits(void)
{{
    for (int line = 0; line < 10000; line++)
        if (hits[line])
            fprintf(stderr, "%d %u\\n", line, hits[line]);
}}
#else
#define HIT
#define HIT_JUMP
#endif

static unsigned fuel = {FUEL}, trail;
"""


def generate(seed):
    return _Writer(random.Random(seed)).program()


def counted_lines(source):
    """The numbers of the lines that the -DCOUNTING build counts."""
    lines = enumerate(source.splitlines(), start=1)
    return [number for number, text in lines if "HIT" in text and not text.startswith("#")]


def _indented(lines):
    return ["    " + line for line in lines]


class _Writer:
    def __init__(self, rng):
        self._rng = rng
        self._names = 0

    def program(self):
        names = [f"f{number}" for number in range(FUNCTIONS)]
        lines = [f"unsigned {name}(unsigned x, unsigned y);" for name in names]
        lines.append(f"unsigned (*table[])(unsigned, unsigned) = {{{', '.join(names)}}};")
        for name in names:
            lines += ["", *self._function(name)]
        lines += [
            "",
            "int main(void)",
            "{",
            "    for (unsigned i = 0; HIT fuel > 0; i++) {",
            f'        HIT printf("%u\\n", table[i % {FUNCTIONS}](trail + i, {self._constant()}));',
            "    }",
            "    return HIT trail % 100;",
            "}",
        ]
        return _PRELUDE + "\n".join(lines) + "\n"

    def _function(self, name):
        result = self._rng.choice([self._expression, self._call])()
        body = [
            "if (HIT fuel == 0) {",
            "    return HIT x;",
            "}",
            "HIT fuel--;",
            *self._statements(self._rng.randint(3, 5), depth=0, in_loop=False),
            "HIT trail = trail * 31 + x + y;",
            f"return HIT {result};",
        ]
        return [f"unsigned {name}(unsigned x, unsigned y)", "{", *_indented(body), "}"]

    def _statements(self, how_many, depth, in_loop):
        simple = [self._assignment, self._assignment, self._call_statement, self._early_exit]
        compound = [self._if, self._for, self._while, self._switch, self._skip, self._repeat]
        kinds = simple + compound * max(0, DEEPEST - 1 - depth) + [self._for] * (depth < DEEPEST)
        return [line for _ in range(how_many) for line in self._rng.choice(kinds)(depth + 1, in_loop)]

    def _block(self, depth, in_loop):
        return _indented(self._statements(self._rng.randint(1, 2), depth, in_loop))

    def _assignment(self, depth, in_loop):
        return [f"HIT {self._rng.choice('xy')} {self._rng.choice('+-^')}= {self._expression()};"]

    def _call_statement(self, depth, in_loop):
        return [f"HIT {self._rng.choice('xy')} += {self._call()};"]

    def _early_exit(self, depth, in_loop):
        ways = [f"return HIT {self._expression()};"]
        if in_loop:
            # Not every `break` has code, even at -O0, so none is counted.
            ways += ["break;", "HIT_JUMP continue;"] * 2
        # The assignment keeps the compiler from dropping a `continue` that ends a loop's body.
        return [
            f"if (HIT {self._condition()}) {{",
            f"    {self._rng.choice(ways)}",
            "}",
            *self._assignment(depth, in_loop),
        ]

    def _if(self, depth, in_loop):
        lines = [f"if (HIT {self._condition()}) {{", *self._block(depth, in_loop)]
        if self._rng.random() < 0.5:
            lines += ["} else {", *self._block(depth, in_loop)]
        return [*lines, "}"]

    def _for(self, depth, in_loop):
        i = self._name("i")
        header = f"for (unsigned {i} = y % 3; HIT {i} < {self._rng.randint(2, 4)}; {i}++) {{"
        return [header, *self._block(depth, in_loop=True), "}"]

    def _while(self, depth, in_loop):
        left = self._name("left")
        body = self._block(depth, in_loop=True)
        start = f"unsigned {left} = (HIT x % 3);"
        if self._rng.random() < 0.5:
            return [start, f"while (HIT {left}-- > 0) {{", *body, "}"]
        return [start, "do {", *body, f"}} while (HIT {left}-- > 0);"]

    def _switch(self, depth, in_loop):
        # GCC makes a jump table from five distinct cases up.
        cases = self._rng.randint(6, 8)
        lines = [f"switch (HIT (x ^ y) % {cases + 1}) {{"]
        for case in range(cases):
            lines += [f"case {case}: {{", *_indented(self._statements(1, depth + 1, in_loop))]
            if self._rng.random() < 0.8:
                lines.append("    break;")
            lines.append("}")
        return [*lines, "default:", *_indented(self._assignment(depth, in_loop)), "}"]

    def _skip(self, depth, in_loop):
        label = self._name("skip")
        return [
            f"if (HIT {self._condition()}) {{",
            f"    HIT_JUMP goto {label};",
            "}",
            "{",
            *self._block(depth, in_loop),
            "}",
            f"{label}:",
            *self._assignment(depth, in_loop),
        ]

    def _repeat(self, depth, in_loop):
        label, left = self._name("again"), self._name("left")
        return [
            f"unsigned {left} = (HIT y % 3);",
            f"{label}: {{",
            *self._block(depth, in_loop),
            "}",
            f"if (HIT {left}-- > 0) {{",
            f"    HIT_JUMP goto {label};",
            "}",
        ]

    def _call(self):
        callee = self._rng.choice([f"f{self._rng.randrange(FUNCTIONS)}", f"table[y % {FUNCTIONS}]"])
        return f"{callee}({self._expression()}, x)"

    def _condition(self):
        first = f"x % {self._rng.randint(3, 5)} == 1"
        second = f"(y & {self._rng.choice([2, 4, 8])})"
        return self._rng.choice([first, second, f"{first} && {second}", f"{first} || {second}"])

    def _expression(self):
        a, b = self._rng.sample("xy", 2)
        return self._rng.choice(
            [
                f"{a} * {self._constant()} + {b} / 3",
                f"({a} >> {self._rng.randint(1, 7)}) + {self._constant()}",
                f"{a} % {self._constant()} + 1",
                f"({a} > {b} ? {a} / 2 : {self._constant()})",
            ]
        )

    def _constant(self):
        return f"{self._rng.randrange(3, 1000, 2)}u"

    def _name(self, stem):
        self._names += 1
        return f"{stem}{self._names}"
