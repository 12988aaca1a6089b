"""Writes a random C++ function from a seed, out of the operations in `prelude.h`."""

import random
from pathlib import Path

VARIABLES, WAVES = 5, 4

_INTEGERS = ("u8", "i8", "u16", "i16", "u32", "i32", "u32", "i32", "u64", "i64")
_FLOATS = ("f16", "f32", "f32", "f64", "bf16")

# By their number of operands.
_ANY_TYPE = {1: "negate", 2: "add add subtract multiply lesser greater", 3: "multiply_add between"}
_INTEGER_ONLY = {
    1: "inverse absolute ones leading trailing reversed swapped",
    2: "both either differing left left right right rotate quotient modulo high_product distance "
    "saturating_add overflows",
    3: "blend field",
}
_FLOAT_ONLY = {
    1: "root size down up whole nearest nearest_away unit_range mantissa_plus_exponent",
    2: "divide with_sign least most minimum maximum power finite_or",
    3: "fused fused",
}
_FLOAT_CONSTANTS = ("0.0", "-0.0", "0.5", "1.0", "-1.0", "2.0", "-4.0", "0.1", "3.0", "1e4", "1e-6")


def program(seeds):
    """Source for the host and the device alike, with an entry `run_functionSEED` for each seed."""
    prelude = Path(__file__).with_name("prelude.h").read_text()
    sizes = f"#define VARIABLES {VARIABLES}\n#define WAVES {WAVES}\n"
    return sizes + prelude + "\n".join(function(seed) for seed in seeds)


def function(seed):
    """It fills variables from its inputs, works on them, and returns every one."""
    chance = random.Random(seed)
    kinds = chance.choice([_INTEGERS, _INTEGERS + _FLOATS, _FLOATS * 2 + _INTEGERS])
    # A few types, so that values meet without a conversion between them.
    types = chance.sample(kinds, chance.randint(1, 4))
    variables = {f"v{index}": chance.choice(types) for index in range(VARIABLES)}
    per_lane = chance.choice([0, 0.3, 1, 1])  # what a whole wave shares is computed by scalar code
    body = _Body(chance, types, variables, callees=[])
    helpers = [
        body.add_callee(f"function{seed}_{index}")
        for index in range(chance.choice([0, 0, 0, 1, 1, 2]))
    ]

    lines = [
        f"{kind} {name} = input<{kind}>({'own' if chance.random() < per_lane else 'common'}[{i}]);"
        for i, (name, kind) in enumerate(variables.items())
    ]
    lines += body.arrays() + body.block(chance.randint(3, 5), depth=2)
    lines += [f"results[{index}] = output({name});" for index, name in enumerate(variables)]
    head = f"INLINED void function{seed}(const u64* common, const u64* own, u64* results)"
    return "\n".join([*helpers, head + " {", *lines, "}", f"ENTRY(function{seed})"])


class _Body:
    """The statements and expressions of one function."""

    def __init__(self, chance, types, variables, callees):
        self.chance, self.types, self.variables, self.callees = chance, types, variables, callees
        self.elements = []  # of each local array: its name, type and length
        self.loops = 0

    def add_callee(self, name):
        result, first, second = self.chance.choices(self.types, k=3)
        inner = _Body(self.chance, self.types, {"a": first, "b": second}, list(self.callees))
        lines = inner.arrays() + inner.block(2, depth=1)
        early = f"if ({inner.condition(1)}) return {inner.expression(result, 1)};"
        last = f"return {inner.expression(result, 2)};"
        self.callees.append((name, result, first, second))
        return "\n".join(
            [f"CALLED {result} {name}({first} a, {second} b) {{", *lines, early, last, "}"]
        )

    def arrays(self):
        """Indexed at run time, they go to scratch memory or to indexed registers."""
        if self.chance.random() < 0.6:
            return []
        kind, length = self.chance.choice(self.types), self.chance.choice([4, 16, 32, 64])
        declaration = f"{kind} array[{length}];"
        if "16" not in kind and length < 64 and self.chance.random() < 0.5:
            declaration = f"Vector<{kind}, {length}> array = 0;"
        fill = f"add({self.expression(kind, 0)}, convert<{kind}>(i))"
        self.elements.append(("array", kind, length))
        return [declaration, f"for (int i = 0; i < {length}; ++i) array[i] = {fill};"]

    def block(self, count, depth):
        return [line for _ in range(count) for line in self.statement(depth)]

    def statement(self, depth):
        choices = [self.assignment] * 4 + [self.packed] + [self.store] * len(self.elements)
        choices += [self.leave] if self.loops else []
        if depth and self.chance.random() < 0.35:
            return self.chance.choice([self.branch, self.branch, self.loop, self.switch])(depth - 1)
        return [self.chance.choice(choices)()]

    def assignment(self):
        name, kind = self.chance.choice(list(self.variables.items()))
        value = self.expression(kind, self.chance.randint(1, 3))
        # Keeping the old value in play lets an early mistake reach the results.
        return f"{name} = {f'add({name}, {value})' if self.chance.random() < 0.5 else value};"

    def packed(self):
        name, kind = self.chance.choice(list(self.variables.items()))
        partners = [
            each for each in self.variables if self.variables[each] == kind and each != name
        ]
        if kind not in ("u16", "f16", "f32") or not partners:
            return self.assignment()
        operands = ", ".join(f"({self.expression(kind, 1)})" for _ in range(4))
        partner, operation = self.chance.choice(partners), self.chance.choice("+-*")
        return f"PACKED({kind}, {name}, {partner}, {operation}, {operands})"

    def store(self):
        place, kind = self.element()
        return f"{place} = {self.expression(kind, 1)};"

    def leave(self):
        return f"if ({self.condition(1)}) {self.chance.choice(['break', 'continue'])};"

    def branch(self, depth):
        otherwise = ["} else {", *self.block(1, depth)] if self.chance.random() < 0.5 else []
        return [f"if ({self.condition(2)}) {{", *self.block(2, depth), *otherwise, "}"]

    def loop(self, depth):
        trips = self.chance.choice(["3", f"{self.expression('u32', 1)} % 7"])
        self.loops += 1
        body = self.block(2, depth)
        self.loops -= 1
        return [f"for (u32 trips = {trips}; trips > 0; --trips) {{", *body, "}"]

    def switch(self, _depth):
        ends = (self.chance.choice(["break;", "break;", ""]) for _ in range(3))
        cases = [f"case {label}: {self.assignment()} {end}" for label, end in enumerate(ends)]
        return [f"switch ({self.expression('u32', 1)} % 4) {{", *cases, "}"]

    def element(self):
        name, kind, length = self.chance.choice(self.elements)
        return f"{name}[{self.expression('u32', 0)} % {length}]", kind

    def condition(self, depth):
        if depth > 1 and self.chance.random() < 0.3:
            joint = self.chance.choice(["&&", "||", "!="])
            return f"({self.condition(1)}) {joint} !({self.condition(1)})"
        kind = self.chance.choice(self.types)
        relation = self.chance.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"{self.expression(kind, depth - 1)} {relation} {self.expression(kind, 0)}"

    def expression(self, kind, depth):
        """Of exactly the type `kind`."""
        roll = self.chance.random()
        if depth == 0:
            name, own = self.chance.choice(list(self.variables.items()))
            return self.constant(kind) if roll < 0.2 else _converted(name, own, kind)
        if roll < 0.7:
            return self.operation(kind, depth)
        if roll < 0.78:
            first, second = self.expression(kind, depth - 1), self.expression(kind, depth - 1)
            return f"({self.condition(1)} ? {first} : {second})"
        return _converted(*self.foreign_value(depth - 1), kind)

    def foreign_value(self, depth):
        """An expression and whatever type it has."""
        roll = self.chance.random()
        if roll < 0.4 and self.elements:
            place, kind = self.element()
            return f"{kind}({place})", kind
        if roll < 0.7 and self.callees:
            name, result, *parameters = self.chance.choice(self.callees)
            arguments = ", ".join(self.expression(each, depth) for each in parameters)
            return f"{name}({arguments})", result
        if roll > 0.9:
            return f"kPrimes[{self.expression('u32', depth)} % 8]", "i16"
        kind = self.chance.choice(_INTEGERS + _FLOATS)
        return self.expression(kind, depth), kind

    def operation(self, kind, depth):
        count = self.chance.choice([1, 2, 2, 2, 3])
        # The compiler has few functions on bf16, and rounds those twice.
        special = {} if kind == "bf16" else _FLOAT_ONLY if kind in _FLOATS else _INTEGER_ONLY
        name = self.chance.choice(f"{_ANY_TYPE[count]} {special.get(count, '')}".split())
        depths = (self.chance.randrange(depth) for _ in range(count))
        return f"{name}({', '.join(self.expression(kind, each) for each in depths)})"

    def constant(self, kind):
        if kind in _FLOATS:
            return f"convert<{kind}>({self.chance.choice(_FLOAT_CONSTANTS)})"
        power = 1 << self.chance.randrange(64)
        sizes = [self.chance.randint(-20, 70), power, power - 1, 255, 8, 16]
        sizes += [self.chance.getrandbits(bits) * sign for bits in (15, 31, 63) for sign in (1, -1)]
        return f"{kind}({self.chance.choice(sizes) % 2**64:#x}ul)"


def _converted(expression, source, target):
    return expression if source == target else f"convert<{target}>({expression})"
