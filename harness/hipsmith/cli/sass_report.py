"""Each kernel's SASS in the terminal, under the source lines that it comes from."""

import linecache

from hipsmith.cli.output import plain, say, short_path
from hipsmith.results.record import KernelUsage
from hipsmith.results.wording import printable


def print_sass(kernels: list[KernelUsage]) -> None:
    for kernel in (each for each in kernels if each.sass):
        count = sum(line.address is not None for line in kernel.sass)
        say(plain(kernel.name, "bold"), f": {count:,} instructions, {kernel.registers} registers")
        shown = None
        for line in kernel.sass:
            if line.file and line.line and shown != (shown := (line.file, line.line)):
                source = linecache.getline(line.file, line.line).strip()
                say(plain(printable(f"  {short_path(line.file)}:{line.line}  {source}"), "dim"))
            say(
                plain(
                    f"  {line.text}"
                    if line.address is None
                    else f"    {line.address:04x}  {line.text}"
                )
            )
        say()
