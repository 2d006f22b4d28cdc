"""Random small packs and calls with many negative numbers, zero divisors and values near the int64 limits."""

import json

BOUNDARY_VALUES = [0, 0, 1, -1, 2, -2, 3, 7, -8, 32, 255, 2**31 - 1, 2**31, 2**32, -(2**32), 2**62, 2**63 - 1, -(2**63)]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
BRANCH_COUNT = 24
MANIFEST = {
    "format": 2,
    "name": "random",
    "version": "1.0.0",
    "ops": {
        "Random": {
            "inputs": ["x"],
            "optional_inputs": ["bias"],
            "attrs": {"branch": 0, "n": 0, "m": 0, "ratio": 1.0, "flag": False, "mode": "fast"},
        }
    },
    "enums": {"mode": ["fast", "exact", "other"]},
    "templates": {"plain": "One.", "default": "Another."},
    "bugfixes": {"first": "One.", "second": "Another."},
    "structs": {"Data": [{"int64": ["a", "b"]}, {"uint32": ["c"]}, {"float32": ["f"]}, {"int32[4]": ["s"]}]},
    "stages": ["main"],
}


class BranchGenerator:
    """Generates the steps for one value of `branch`. A branch is short, so an early rejection skips few steps."""

    def __init__(self, random, index):
        self.random = random
        self.index = index
        self.name_count = 0
        self.names = {
            "integer": ["n", "m", "n", "m", "small", "signed", "x.rank", "platform.aiv_cores"],
            "boolean": ["flag", "bias.given"],
            "float": ["ratio"],
            "shape": ["x.shape", "bias.value", "bias.shape"],
        }
        self.assigned_integers = []

    def pick_option(self, *options):
        return self.random.choice(options)

    def pick_name(self, value_type):
        return self.pick_option(*self.names[value_type], *self.names[value_type][-2:])

    def allocate_name(self):
        self.name_count += 1
        return f"v{self.index}_{self.name_count}"

    def generate_literal(self):
        return str(self.pick_option(*BOUNDARY_VALUES) if self.random.random() < 0.25 else self.random.randint(-3, 9))

    def generate_formula(self, value_type, depth=2):
        if depth == 0 or self.random.random() < 0.15:
            return (
                f"({self.generate_literal()})"
                if value_type == "integer" and self.random.random() < 0.35
                else self.pick_name(value_type)
            )
        patterns = {
            "integer": "(I+I) (I-I) (I*I) (I//I) (I%I) (-I) abs(I) min(I,I) max(I,I) (I_if_B_else_I) int(B) "
            "len(S) S[I] S[-1] S[0] ceil_div(I,I) trunc_div(I,I) align_up(I,I) align_down(I,I) last_piece(I,I) "
            "wrap32(I) udiv64(I,I) gcd(I,I) gcd(I,32) prod(S) lowest(S,I) dim(S,I,I) source_index(I,S,S) "
            "bits(bias.dtype) code(mode) (I+I) (I*I) (I-I)",
            "boolean": "(ICI) (ICI) (FCF) (B_and_B) (B_or_B) (not_B) (S==S) (I_in_[1,2,-3]) (B==B) (ICnCI) "
            "(mode==exact) (ignoring_case(mode)!=fast)",
            "float": "(F+F) (F-F) (F*F) (F/F) (I/I) (F*F+F) float(I) abs(F) (-F) min(F,F) max(F,0.1) "
            "(F_if_B_else_1e39)",
            "shape": "[I,I] [] (S+S) S[I:] S[:I] S[1:-1] pad_left(S,I) times(S,S) strides(S) (S_if_B_else_S)",
        }
        pattern = self.pick_option(*patterns[value_type].split()).replace("_if_", " if ").replace("_else_", " else ")
        for keyword in ("and", "or", "in"):
            pattern = pattern.replace(f"_{keyword}_", f" {keyword} ")
        placeholder_types = {"I": "integer", "B": "boolean", "F": "float", "S": "shape"}

        def expand_placeholder(character):
            if character in placeholder_types:
                return self.generate_formula(placeholder_types[character], depth - 1)
            return self.pick_option(*COMPARISONS) if character == "C" else character

        return "".join(map(expand_placeholder, pattern)).replace("not_", "not ")

    def generate_cells(self, *extra_columns):
        def generate_operand():
            return self.pick_option(self.generate_literal(), self.generate_literal(), self.pick_name("integer"))

        def generate_integer_cell():
            low = self.random.randint(-4, 4)
            first, second, plain = (f"{self.pick_option(*COMPARISONS)} {generate_operand()}" for _ in range(3))
            return self.pick_option(
                plain,
                plain,
                f"{first} and {second}",
                f"{low}..{low + 5}",
                f"not {generate_operand()}",
                [generate_operand(), f"{low}..{low + 2}"],
            )

        options = [
            (self.pick_option(*extra_columns, self.pick_name("integer")), generate_integer_cell()),
            (self.pick_option(*extra_columns, self.pick_name("integer")), generate_integer_cell()),
            (self.pick_name("boolean"), self.pick_option(True, False)),
            (self.pick_name("float"), self.pick_option("> 0.5", "<= 1", "not 0")),
            (self.pick_name("shape"), self.pick_option([], [[2], [3, "n"]], "not x.shape")),
            ("mode", self.pick_option("fast", "not [exact, other]", ["exact", "other"])),
        ]
        return dict(self.random.sample(options, self.pick_option(1, 1, 2)))

    def generate_rows(self, outputs):
        rows = []
        for index in range(self.random.randint(1, 4)):
            row = {
                "id": f"r{index}",
                "when": self.generate_cells(),
                "then": {name: self.generate_formula("integer", 1) for name in outputs},
            }
            bugfix = self.pick_option("first", "second")
            rows.append(
                row
                | self.pick_option(
                    {}, {}, {"bugfix": bugfix}, {"unless": [{"bugfix": bugfix, "when": self.generate_cells()}]}
                )
            )
        return rows

    def generate_long_rows(self, output):
        """Return constant rows, which the C++ stores as a lookup table, around rows that must remain code."""

        def generate_constant_cells():
            low = self.random.randint(-9, 40)
            n_cell = self.pick_option(
                f"{low}..{low + 1}", [low, self.generate_literal()], f"> {self.generate_literal()} and < {low}"
            )
            others = {"flag": self.pick_option(True, False), "m": f"not {self.generate_literal()}", "op": "Random"}
            return {"n": n_cell, **dict(self.random.sample(sorted(others.items()), 2))}

        rows = [
            {"id": f"c{n}", "when": generate_constant_cells(), "then": {output: self.generate_literal()}}
            for n in range(110)
        ]
        return [*rows[:55], *self.generate_rows([output]), *rows[55:]]

    def generate_steps(self):
        name, value_type = self.allocate_name(), "integer"
        step_kinds = "let let let bugfix axes table any refine long search check waived fit group"
        match self.pick_option(*step_kinds.split()):
            case "bugfix":
                steps = [
                    {
                        "let": {
                            name: {
                                "bugfix": "first",
                                "fixed": self.generate_formula(value_type),
                                "vendor": self.generate_formula(value_type, 1),
                            }
                        }
                    }
                ]
            case "axes":
                function = self.pick_option("fold_unrepeated", "fold_unit_axes")
                steps = [{"let": {name: f"{function}({self.pick_name('shape')}, {self.pick_name('shape')})"}}]
                name, value_type = f"{name}.{self.pick_option('shape', 'multiples')}", "shape"
            case "table":
                default_row = {"id": "last", "then": {name: self.generate_formula(value_type)}}
                last = self.pick_option([], [default_row], [default_row], [default_row])
                steps = [
                    {
                        "table": name,
                        "hit": self.pick_option("first", "first", "unique"),
                        "rows": self.generate_rows([name]) + last,
                    }
                ]
            case "long":
                steps = [
                    {
                        "table": name,
                        "hit": self.pick_option("first", "first", "unique"),
                        "rows": self.generate_long_rows(name),
                    }
                ]
            case "any":
                guard = self.pick_option({}, self.generate_cells())
                steps = [{"table": name, "hit": "any", "when": guard, "rows": self.generate_rows([])}]
                value_type = "boolean"
            case "refine" if self.assigned_integers:
                target = self.pick_option(*self.assigned_integers)
                return [{"table": name, "refines": [target], "rows": self.generate_rows([target])}]
            case "search":
                return self.generate_search(name)
            case "check":
                return [
                    {
                        self.pick_option("check", "ensure"): name,
                        "when": self.generate_cells(),
                        "require": self.generate_cells(),
                    }
                ]
            case "waived":
                return self.generate_waived_invariant(name)
            case "fit":
                return [
                    {
                        "fit": self.pick_option("int32", "uint32", "int8", "uint64"),
                        "values": [self.generate_formula(self.pick_option(value_type, "shape"), 1)],
                    }
                ]
            case "group":
                inner = [{"let": {name: self.generate_formula(value_type)}}]
                steps = [
                    {
                        "when": self.generate_cells(),
                        "steps": inner,
                        "otherwise": {name: self.generate_formula(value_type, 1)},
                    }
                ]
            case _:
                value_type = self.pick_option(value_type, value_type, "boolean", "float", "shape")
                steps = [{"let": {name: self.generate_formula(value_type, 3)}}]
        self.names[value_type].append(name)
        if value_type == "integer":
            self.assigned_integers.append(name)
        return steps

    def generate_waived_invariant(self, name):
        """Return a check that a bugfix adds, and an invariant that the same bugfix or the other one waives."""
        bugfix, waiving_bugfix = self.pick_option("first", "second"), self.pick_option("first", "second")
        waivers = self.pick_option(
            [bugfix], [waiving_bugfix], [{"bugfix": bugfix, "when": self.generate_cells()}, waiving_bugfix]
        )
        return [
            {
                "check": f"{name}_fault",
                "bugfix": bugfix,
                "when": self.generate_cells(),
                "require": self.generate_cells(),
            },
            {"ensure": name, "require": self.generate_cells(), "waived_by": waivers},
        ]

    def generate_search(self, name):
        bounds = ", ".join(
            self.pick_option(self.generate_literal(), self.pick_name("integer"))
            for _ in range(self.random.randint(1, 3))
        )
        iterable = self.pick_option(f"range({bounds})", "range(1, 9)", self.pick_name("shape"))
        self.names["integer"].append("i")
        fields = {"cost": self.generate_formula("integer"), "extra": self.generate_formula("integer", 1)}
        self.names["integer"].pop()
        pick = self.pick_option(
            "first", "last", {self.pick_option("min", "max"): "cost", "ties": self.pick_option("first", "last")}
        )
        filters = {self.pick_option("while", "where"): self.generate_cells("i", "cost")}
        self.names["integer"] += [f"{name}.i", f"{name}.extra", f"{name}.cost"]
        self.names["boolean"].append(f"{name}.found")
        return [
            {"candidates": f"{name}_set", "for": {"i": iterable}, "let": fields},
            {"search": name, "in": f"{name}_set", "pick": pick, **filters},
        ]

    def generate_group(self):
        steps = [step for _ in range(self.random.randint(2, 5)) for step in self.generate_steps()]
        fields = {
            "a": self.names["integer"][-1],
            "b": self.generate_formula("integer", 1),
            "c": self.names["boolean"][-1],
        }
        fields |= {"f": self.names["float"][-1], "s": f"{self.names['shape'][-1]}[:5]"}
        return {"when": {"branch": self.index}, "steps": [*steps, {"tiling_data": "Data", "fields": fields}]}


def write_random_pack(random, rules_directory):
    """Write the pack `random`, and return `rules_directory`."""
    stage = {
        "params": {"small": {"value": 4, "range": [0, 64]}, "signed": {"value": -3, "range": [-(2**40), 2**40]}},
        "steps": [
            *(BranchGenerator(random, index).generate_group() for index in range(BRANCH_COUNT)),
            {"when": {"branch": f"not 0..{BRANCH_COUNT - 1}"}, "tiling_data": "Data"},
            {"let": {"template": "plain if flag else default", "tiling_key": "branch", "block_dim": 1, "workspace": 0}},
        ],
    }
    (rules_directory / "random").mkdir(parents=True)
    for name, content in (("pack", MANIFEST), ("main", stage)):
        (rules_directory / "random" / f"{name}.yaml").write_text(json.dumps(content, indent=1))
    return rules_directory


def generate_random_case(random):
    """Return a case for any pack that `write_random_pack` writes."""

    def generate_integer():
        boundary = random.choice(BOUNDARY_VALUES)
        return random.choice(
            [random.randint(-5, 12)] * 3 + [boundary, min(max(boundary + random.randint(-2, 2), -(2**63)), 2**63 - 1)]
        )

    def generate_shape():
        return [abs(generate_integer()) % 2**63 for _ in range(random.choice([0, 1, 2, 2, 3, 3, 4, 9]))]

    inputs = {"x": {"dtype": "float16", "shape": generate_shape()}}
    if random.random() < 0.7:
        value = [random.choice([1, generate_integer()]) for _ in inputs["x"]["shape"]]
        inputs["bias"] = {"dtype": random.choice(["int4", "int64"]), "shape": generate_shape(), "value": value}
    attrs = {
        "branch": random.randrange(BRANCH_COUNT),
        "n": generate_integer(),
        "m": generate_integer(),
        "flag": random.random() < 0.5,
    }
    attrs["ratio"] = random.choice([0.0, -0.0, 0.1, 1.0, -2.5, 3e38, 1e39, 1e-45, random.uniform(-9, 9)])
    attrs["mode"] = random.choice(["fast", "exact", "other", "FAST", "slow"])
    return {"op": "Random", "platform": "Ascend910B1", "inputs": inputs, "attrs": attrs}
