"""scripts/check-layers passes this tree, and fails each kind of wrong one."""
import subprocess

import pytest
from conftest import ROOT

SOUND = {"lib/low/meson.build": "may_use = []", "lib/low/a.hpp": "#include <vector>",
         "lib/high/meson.build": "may_use = [\n  'lib/low',\n]",
         "lib/high/b.hpp": '#include "low/a.hpp"'}


def check(root):
    return subprocess.run([ROOT / "scripts/check-layers", root], capture_output=True, text=True,
                          timeout=60)


def test_this_tree_is_in_order():
    result = check(ROOT)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("changes, fault", [
    ({}, ""),
    ({"lib/low/a.hpp": '#include "high/b.hpp"'}, "a.hpp:1: lib/low may not use lib/high"),
    ({"lib/low/a.hpp": "#include <high/b.hpp>"}, "lib/low may not use lib/high"),
    ({"lib/low/a.hpp": '#include "../high/b.hpp"'}, "lib/low may not use lib/high"),
    ({"lib/low/meson.build": "may_use = ['lib/high']"}, "in a cycle"),
    ({"lib/low/meson.build": "may_use = ['lib/gone']"}, "has no sources"),
    ({"apps/new/main.cpp": ""}, "apps/new/meson.build has no may_use"),
    ({f"lib/low/{number}.cpp": "" for number in range(15)}, "lib/low has 16 units")])
def test_a_fault_is_named(tmp_path, changes, fault):
    for name, text in {**SOUND, **changes}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    result = check(tmp_path)
    assert result.returncode == bool(fault) and fault in result.stderr
