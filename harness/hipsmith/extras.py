"""The command that installs an optional part. The package itself is on no index."""

import shlex
import sys


def install_command(extra: str) -> str:
    from importlib import metadata  # which takes 20 ms

    try:
        listed = [each.partition(";") for each in metadata.requires("hipsmith") or ()]
    except metadata.PackageNotFoundError:  # it runs from a checkout
        return f"pip install '.[{extra}]'"
    needed = [name.strip() for name, _, marker in listed if f"extra == '{extra}'" in marker]
    return shlex.join([sys.executable, "-m", "pip", "install", *needed])
