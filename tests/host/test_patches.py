"""The registry of patches: scopes, the list, and undoing."""

import importlib
import os
import random
import sys
import types

from hipsmith.host.sandbox.patches import Patches, Scope


def test_any_sequence_of_patches_holds_in_its_scope_and_is_undone():
    for seed in range(100):
        draw, patches = random.Random(seed), Patches()
        module = types.ModuleType("module")
        module.calls = list
        before, scopes = dict(vars(module)), sorted(draw.choices(list(Scope), k=5), key=str)
        for number, scope in enumerate(scopes):
            patches.wrap(module, "calls", lambda inner, number=number: [*inner(), number], scope)
            patches.set(module, scope, **{f"added{number}": number})
        for running in draw.choices(list(Scope), k=4):
            wanted = [at for at, scope in enumerate(scopes) if scope in (Scope.PROCESS, running)]
            with patches.running(Scope.TASK), patches.running(running):
                assert module.calls() == wanted
                assert [at for at in range(5) if hasattr(module, f"added{at}")] == wanted
        assert [patch.name for patch in patches][:2] == ["module.calls", "module.added0"]
        patches.undo()
        assert vars(module) == before


def test_audit_hooks_imports_and_variables(tmp_path, monkeypatch):
    (tmp_path / "late_module.py").write_text("value = 1")
    monkeypatch.syspath_prepend(tmp_path)
    patches, seen, finders = Patches(), [], list(sys.meta_path)
    patches.audit(["os.listdir"], lambda _, arguments: seen.append(arguments[0]), Scope.SUBMISSION)
    patches.set_item(os.environ, "HIPSMITH_PATCHED", "1")
    patches.after_import("late_module", lambda module: patches.set(module, value=2))
    module = importlib.import_module("late_module")
    with patches.running(Scope.SUBMISSION):
        sys.audit("os.listdir", "inside")
    sys.audit("os.listdir", "outside")
    assert (seen, module.value, os.environ["HIPSMITH_PATCHED"]) == (["inside"], 2, "1")
    patches.undo()
    assert (module.value, sys.meta_path, os.getenv("HIPSMITH_PATCHED")) == (1, finders, None)
