"""C++ sources to a shared library for this machine, each file cached on its own."""

import functools
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from hipsmith.toolchain.cache import cached, content_key, entry_of, is_cached
from hipsmith.toolchain.clang import Clang, link_shared

Progress = Callable[[int, int], None]  # files done, files to do

_PACKAGE = Path(__file__).parents[1]
_SUPPORT = Path(__file__).with_name("support.cpp")
_FLAGS = ("-std=c++20", "-O2", "-fPIC", "-fno-exceptions", "-fno-rtti", "-fno-stack-protector")
_INCLUDE = re.compile(rb'^\s*#\s*include ["<]([^">]+)[">]', re.MULTILINE)


def build_library(
    sources: Sequence[Path],
    include_dirs: Sequence[Path] = (),
    flags: Sequence[str] = (),
    *,
    native: bool = True,
    progress: Progress | None = None,
) -> Path:
    """Build C++20 without exceptions or libc++'s compiled part, and return the library's path.

    `native` uses every instruction of this CPU. `progress` is called only if there is work to do.
    """
    all_flags = [*_FLAGS, *(["-march=native"] if native else []), *flags]
    objects = compile_objects([*sources, _SUPPORT], include_dirs, all_flags, progress)

    def link(folder: Path) -> None:
        link_shared(["-Bsymbolic", *objects], folder / "library.so")

    return cached("library", content_key(*(o.parent.name for o in objects)), link) / "library.so"


def compile_objects(
    sources: Sequence[Path],
    include_dirs: Sequence[Path],
    flags: Sequence[str],
    progress: Progress | None = None,
) -> list[Path]:
    """Compile the sources side by side with the bundled clang, and return an object for each."""
    clang = Clang.find()
    setting = [clang.version, *flags, _cpu_features() if "-march=native" in flags else ""]
    keys = {
        source: content_key(*setting, *_with_headers(source, *include_dirs)) for source in sources
    }

    def compile_one(source: Path) -> None:
        def build(folder: Path) -> None:
            includes = [f"-I{directory}" for directory in include_dirs]
            clang.run([*clang.system_flags, *flags, *includes, "-c", source, "-o", folder / "a.o"])

        cached("object", keys[source], build)

    if missing := [source for source in sources if not is_cached("object", keys[source])]:
        report = progress or (lambda done, total: None)
        report(0, len(missing))
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            jobs = [pool.submit(compile_one, source) for source in missing]
            try:
                for done, job in enumerate(as_completed(jobs), 1):
                    job.result()
                    report(done, len(missing))
            finally:
                pool.shutdown(cancel_futures=True)
    return [entry_of("object", keys[source]) / "a.o" for source in sources]


def _with_headers(source: Path, *include_dirs: Path) -> list[bytes]:
    """Our own C++ has only plain includes, and asking the compiler would slow every start."""
    scan = _scan_once if source.is_relative_to(_PACKAGE) else _scan  # ours stays as it is
    contents, waiting = {}, [source]
    while waiting:
        if (file := waiting.pop()) not in contents:
            contents[file], included = scan(file, *include_dirs)
            waiting += included
    return list(contents.values())


def _scan(file: Path, *include_dirs: Path) -> tuple[bytes, list[Path]]:
    text = file.read_bytes()
    names = map(os.fsdecode, _INCLUDE.findall(text))
    paths = (each / name for name in names for each in (file.parent, *include_dirs))
    return text, [Path(os.path.normpath(each)) for each in paths if os.path.isfile(each)]


_scan_once = functools.cache(_scan)


@functools.cache
def _cpu_features() -> str:
    """What `-march=native` means here. A home folder may be shared by unlike machines."""
    plan = Clang.find().run(["-march=native", "-###", "-c", "-x", "c", os.devnull])
    return " ".join(sorted(re.findall(r'"-target-(?:cpu|feature)" "([^"]+)"', plan)))
