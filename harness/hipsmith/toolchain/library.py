"""C++ sources to a shared library for this machine, each file cached on its own."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from hipsmith.toolchain.cache import cached, content_key, entry_of, is_cached
from hipsmith.toolchain.clang import Clang, link_shared

Progress = Callable[[int, int], None]  # files done, files to do

_PACKAGE = Path(__file__).parents[1]
_SUPPORT = Path(__file__).with_name("support.cpp")
_FLAGS = ("-std=c++20", "-O2", "-fPIC", "-fno-exceptions", "-fno-rtti", "-fno-stack-protector")
# A macro that holds a header's name counts too, for `#include MACRO`.
_DEFINED_HEADER = rb'define\s+\w+\s+(?=["<][^">\n]+\.(?:hh?|hpp|hip|cuh|inc|inl)[">])'
_INCLUDE = re.compile(
    rb'^\s*#\s*(?:include(?:_next)?\s*|%b)["<]([^">]+)[">]' % _DEFINED_HEADER, re.MULTILINE
)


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


def included_contents(text: bytes, include_dirs: Sequence[Path]) -> dict[Path, bytes]:
    """The bytes of each header that `text` may reach, in `include_dirs` or beside another header.

    All of one name count, since the compiler's choice depends on its flags and on the brackets.
    """
    contents: dict[Path, bytes] = {}
    waiting = [(text, list(include_dirs))]
    while waiting:
        including, folders = waiting.pop()
        for header in _find(map(os.fsdecode, _INCLUDE.findall(including)), folders):
            if header not in contents:
                contents[header] = header.read_bytes()
                waiting.append((contents[header], [header.parent, *include_dirs]))
    return contents


def _find(names: Iterable[str], folders: Sequence[Path]) -> Iterable[Path]:
    paths = (os.path.join(each, name) for name in names for each in folders)  # noqa: PTH118 (for speed)
    return map(_resolved, filter(os.path.isfile, paths))


@functools.cache
def _resolve_ours(path: str) -> Path:
    return Path(path).resolve()


def _resolved(path: str) -> Path:
    return _resolve_ours(path) if path.startswith(f"{_PACKAGE}/") else Path(path).resolve()


def _with_headers(source: Path, *include_dirs: Path) -> list[bytes]:
    is_ours = source.is_relative_to(_PACKAGE)  # and so stays as it is while this process runs
    return (_read_ours if is_ours else _read)(source, *include_dirs)


def _read(source: Path, *include_dirs: Path) -> list[bytes]:
    text = source.read_bytes()
    return [text, *included_contents(text, [source.parent, *include_dirs]).values()]


_read_ours = functools.cache(_read)


@functools.cache
def _cpu_features() -> str:
    """What `-march=native` means here. A home folder may be shared by unlike machines."""
    plan = Clang.find().run(["-march=native", "-###", "-c", "-x", "c", os.devnull])
    return " ".join(sorted(re.findall(r'"-target-(?:cpu|feature)" "([^"]+)"', plan)))
