"""The check of the layers finds each kind of fault. `make lint` runs it on the project."""

import runpy
from pathlib import Path

import pytest

faults = runpy.run_path(str(Path(__file__).parents[1] / "tools/check_layers.py"))["faults"]
SOUND = {
    "lqcd/_fields/base.py": "class Field:\n    def _secret(self): ...\ndef _helper(field): field._secret()",
    "lqcd/_gauge/links.py": "from lqcd._fields import base\nclass L:\n def f(self): self._secret()",
    "csrc/core/field.c": '#include "core/field.h"\n#include "backend/types.h"',
}


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("lqcd/_gauge/flow.py", "def f(U): U._secret()", "U._secret is private"),
        ("lqcd/_gauge/flow.py", "from lqcd._fields.base import _helper", "_helper is private"),
        ("lqcd/_fields/late.py", "def f():\n    from lqcd._gauge import links", "top of a file"),
        ("lqcd/_fields/typed.py", "if TYPE_CHECKING:\n    import lqcd", "top of a file"),
        ("csrc/backend/rows.h", '#include "cuda/rows.cuh"', "not below csrc/backend"),
        ("csrc/solvers/operator.c", '#include "quarks/wilson.h"', "not below csrc/solvers"),
        ("cuda/entry.cuh", '#include "site/access.h"', "not below cuda"),
    ],
)
def test_a_planted_fault_is_the_only_one_found(name, text, message, tmp_path):
    for path, content in (SOUND | {name: text}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content)
    (found,) = faults(tmp_path)
    assert found.startswith(name) and message in found
