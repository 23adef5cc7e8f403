"""Seeded random programs with nested loops, branches and early exits."""

import random

import numpy as np
from jit_helpers import imported

import typegrad as tg

SIZE = 10  # The length of `v`.
_VARIABLES = ("a", "b", "c")


class _Writer:
    """Writes `def name(x: Scalar, y: Scalar, v: CV) -> Scalar`, whose values stay moderate."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.statements = 0
        self.loops = 0

    def function(self, name):
        start = self.random.choice(["0.0", "0", "v[1]"])
        body = [f"a, b, c = x, y, {start}", "seen = [x]", *self.block(0, [], [], in_loop=False)]
        result = "a + b * c" + (" + sum(seen)" if any("append" in line for line in body) else "")
        header = f"def {name}(x: Scalar, y: Scalar, v: CV) -> Scalar:"
        return "\n".join([header, *_indented([*body, f"return {result}"])])

    def atom(self, scalars, counters):
        options = [*_VARIABLES[:2], *scalars, "x", "y", f"v[{self.random.randrange(SIZE)}]"]
        options += [f"v[{i} % {SIZE}]" for i in counters] + ["(c + x)", "seen[-1]"]
        return self.random.choice(options)

    def number(self):
        return f"{self.random.uniform(-1, 1):.3f}"

    def expression(self, scalars, counters):
        p, q = (self.atom(scalars, counters) for _ in range(2))
        options = [
            f"tg.sin(0.5 * {p} * tg.tanh({q}) + {self.number()})",
            f"{self.number()} * tg.tanh({p} - {q}) + {self.number()}",
            f"{p} / (2 + {q} ** 2 + {p} ** 2)",
            f"tg.cos(max({p} + {self.number()}, {q}))",
            f"(tg.sin({p}) if {self.condition(scalars, counters)} else tg.cos({q}))",
            *(f"tg.cos({p} + 0.3 * {i})" for i in counters),
        ]
        return self.random.choice(options)

    def condition(self, scalars, counters, *, is_simple=False):
        p, q = (self.atom(scalars, counters) for _ in range(2))
        options = [f"{p} > {self.number()}", f"{p} < {q} + {self.number()}", f"-0.41 < {p} < 0.53"]
        options += [f"{i} % 3 == 1" for i in counters]
        if not is_simple:
            p, q = (self.condition(scalars, counters, is_simple=True) for _ in range(2))
            options += [f"{p} and {q}", f"{p} or not {q}"]
        return self.random.choice(options)

    def block(self, depth, scalars, counters, *, in_loop):
        lines = []
        for _ in range(self.random.randint(1 if depth else 2, 3)):
            lines += self.statement(depth, scalars, counters, in_loop)
        return lines

    def statement(self, depth, scalars, counters, in_loop):
        self.statements += 1
        kinds = ["assign", "assign", "append", "exit"]
        if depth < 3 and self.statements < 5:
            kinds += ["if", "if"] + ["loop"] * (5 if self.loops < 2 else 0)
        value = self.expression(scalars, counters)
        test = self.condition(scalars, counters)
        match self.random.choice(kinds):
            case "assign":
                target = self.random.choice(_VARIABLES)
                return [self.random.choice([f"{target} = {value}", f"{target} += 0.1 * {value}"])]
            case "append":
                return [f"seen.append({value})"]
            case "exit":
                jumps = [f"return {value}", *(["break", "continue"] * 2 if in_loop else [])]
                return [f"if {test}:", f"    {self.random.choice(jumps)}"]
            case "if":
                body = self.block(depth + 1, scalars, counters, in_loop=in_loop)
                return [f"if {test}:", *_indented(body), *self.otherwise(depth, scalars, in_loop)]
        return self.loop(depth, scalars, counters, test) + self.otherwise(depth, scalars, in_loop)

    def otherwise(self, depth, scalars, in_loop):
        if self.random.random() < 0.6:
            return []
        return ["else:", *_indented(self.statement(depth + 1, scalars, [], in_loop))]

    def loop(self, depth, scalars, counters, test):
        self.loops += 1
        i, item = f"i{self.loops}", f"e{self.loops}"
        limit = self.random.choice(["2", "9", *(f"{outer} % 4" for outer in counters)])
        bounded = [f"    if {i} >= {limit}:", "        break", f"    {i} += 1"]
        header = self.random.choice(
            [
                [f"for {i} in range({limit}):"],
                [f"for {i} in range(9, 0, -1):"],
                [f"for {i}, {item} in enumerate(v):"],
                [f"{i} = 0", f"while {i} < {limit} and ({test}):", f"    {i} += 1"],
                [f"{i} = 0", "while True:", *bounded],
            ]
        )
        scalars = [*scalars, item] if "enumerate" in header[0] else scalars
        return [*header, *_indented(self.block(depth + 1, scalars, [*counters, i], in_loop=True))]


def _indented(lines):
    return [f"    {line}" for line in lines]


def program_text(seed):
    return _Writer(seed).function(f"program_{seed}")


def load_program(seed, directory):
    """The program for `seed`, from a module that is written into `directory`."""
    name, imports = f"program_{seed}", "import typegrad as tg\nfrom typegrad import CV, Scalar"
    module = imported(directory / f"{name}.py", f"{imports}\n\n\n{program_text(seed)}\n")
    return getattr(module, name)


def random_arguments(seed, count):
    """`count` tuples of arguments, which mostly take different paths."""
    rows = np.random.default_rng(seed).uniform(-1.5, 1.5, (count, SIZE + 2))
    return [(tg.Scalar(row[0]), tg.Scalar(row[1]), tg.CV(row[2:])) for row in rows]
