"""However requests are grouped, each client gets what it gets alone.

Random batched signatures are compiled with the pipelines of grouping.h, which treat each row on its
own. PROPERTY_SCALE multiplies the groupings, and PROPERTY_SEED picks other signatures.
"""

import os
import random
import subprocess

from tests.runtime import building

SEED = int(os.environ.get("PROPERTY_SEED", "11"))
GROUPINGS = 150 * int(os.environ.get("PROPERTY_SCALE", "1"))
TYPES = ["bool", "std::uint8_t", "std::int16_t", "int", "std::int64_t", "tp::Half", "float"]
TYPES += ["double", "tp::Bytes"]


def member(kind, name, rng):
    dims = [rng.choice([-1, -1, 1, 2, 3]) for _ in range(rng.randint(0, 2))]
    arguments = ", ".join([rng.choice(TYPES), "tp::Batch", *map(str, dims)])
    return f'tp::{kind}<{arguments}> {name}{{"{name}"}};'


def source(rng, count):
    lines = ['#include "grouping.h"']
    for n in range(count):
        lines += [
            f"struct In{n} {{ {member('Input', 'a', rng)} {member('OptionalInput', 'b', rng)} }};",
            f"struct Out{n} {{ {member('Output', 'y', rng)} {member('Output', 'z', rng)} }};",
            f"TRITON_PIPELINE(RowByRow<In{n}, Out{n}>)",
        ]
    checks = [
        f'check<In{n}>("RowByRow<In{n}, Out{n}>", {SEED + n}, {GROUPINGS});' for n in range(count)
    ]
    return "\n".join([*lines, "int main() { return tp::runTest([] {", *checks, "report(); }); }"])


def test_any_grouping_gives_each_client_its_own_answer():
    program = building.built_from("grouping", source(random.Random(SEED), 10))
    done = subprocess.run([program], capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    answered, refused, joined = map(int, done.stdout.split())
    assert min(answered, refused, joined) > GROUPINGS
