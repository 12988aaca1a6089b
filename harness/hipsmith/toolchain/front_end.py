"""One run of clang on one text, cached by all that the compiler reads.

The compiler itself says which headers a text reaches. Their bytes go into the key, and the compile
reads those very bytes, so no edit, however it is timed, can leave a stale build in the cache.
"""

import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from hipsmith.errors import CannotJudgeError
from hipsmith.toolchain.cache import cache_root, cached, content_key
from hipsmith.toolchain.clang import Clang, ToolError, split_llvm_options, zig_folder

INSTALLED = "headers"  # the kind of cache entry whose headers stay as they are

_PACKAGE = Path(__file__).parents[1]
_RULE = re.compile(r"^read:((?:.*\\\n)*.*)", re.MULTILINE)
_PLAIN_INCLUDE_OR_COMMENT = re.compile(r'#\s*include\s*[<"](?:\w+/)*\w[\w.]*[>"]|//.*')
_LIST_READS = ("-MT", "read", "-sys-header-deps", "-dependency-file")  # and where to

Headers = Mapping[Path, bytes]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Source:
    name: str  # what messages and line tables call the text
    text: str
    flags: Sequence[str]
    clang: Clang
    installed_key: str = ""  # stands for the content of this package's headers
    headers: Headers = field(default_factory=dict)  # all others that it reads

    @functools.cached_property
    def key(self) -> str:
        headers = (part for path, data in self.headers.items() for part in (str(path), data))
        parts = (self.clang.version, self.installed_key, self.name, self._data, repr(self.flags))
        return content_key(*parts, *headers)

    def compile(self, folder: Path, run: Callable[[list[str]], Result]) -> Result:
        """Call `run` with the arguments for clang in `folder`, all but those about the output."""
        named = {at for at, flag in enumerate(self.flags) if flag == "-include"}
        if named and (header := self._precompiled()).exists():
            rest = [flag for at, flag in enumerate(self.flags) if not {at, at - 1} & named]
            # The key stands for the headers' contents, so their dates need not match.
            using = _for_front_end("-include-pch", str(header), "-fno-validate-pch")
            with contextlib.suppress(ToolError):  # only a plain run's messages quote the headers
                return self._run(folder, run, [*rest, *using])
        return self._run(folder, run, self.flags)

    def unknown_headers(self) -> set[Path]:
        """Ask the preprocessor for the files that it finds now, besides those in `headers`."""
        flags = [*split_llvm_options(self.flags)[0], *self._overlay(), "-w", "-ferror-limit=0"]
        flags += ["-fsyntax-only", *_for_front_end("-Eonly", "-MG", *_LIST_READS, "-")]
        try:  # in a folder without headers, as the compile will be
            output = self.clang.run([*flags, "-"], _PACKAGE, self._data)
        except ToolError as error:  # the compile will say what is wrong
            output = error.output
        return {each for each in self._outside(output) if each.is_absolute() and each.is_file()}

    @property
    def _data(self) -> bytes:
        return self.text.encode(errors="replace")

    def _run(
        self, folder: Path, run: Callable[[list[str]], Result], flags: Sequence[str]
    ) -> Result:
        (folder / self.name).write_bytes(self._data)
        result = run([*flags, *self._overlay(), *_for_front_end(*_LIST_READS, "read.d"), self.name])
        for name in self._outside(os.fsdecode((folder / "read.d").read_bytes())):
            if name != Path(self.name):
                raise CannotJudgeError(f"the header {name} appeared while the compiler ran")
        (folder / self.name).unlink()
        return result

    def _precompiled(self) -> Path:
        """All that the flags `-include`, parsed once. It is missing if that fails."""
        empty = replace(self, name="empty", text="", flags=split_llvm_options(self.flags)[0])
        output = ["-S", *_for_front_end("-emit-pch", "-fno-pch-timestamp"), "-o", "headers.pch"]

        def build(folder: Path) -> None:
            with contextlib.suppress(ToolError):  # the text's own compile will say what is wrong
                empty._run(
                    folder, lambda each: self.clang.run(each, folder), [*empty.flags, *output]
                )

        return cached("precompiled", empty.key, build) / "headers.pch"

    def _outside(self, output: str) -> set[Path]:
        """Those files in the compiler's rule for which the key does not stand."""
        names = _files_in_rule(output)
        caches = (cache_root() / INSTALLED, cache_root() / "precompiled")
        folders = (_PACKAGE, zig_folder(), self.clang.builtin_headers, *caches)
        installed = tuple(f"{folder}/" for folder in folders)
        outside = (name for name in names if not os.path.normpath(name).startswith(installed))
        return {*map(Path, outside)} - {Path("-"), *self.headers}

    def _overlay(self) -> list[str]:
        """Flags that make the compiler read `headers` under their own names."""
        copies = {path: content_key(str(path.resolve())) for path in self.headers}

        def write(folder: Path) -> None:
            for path, data in self.headers.items():
                (folder / copies[path]).write_bytes(data)
            files = [
                {"type": "file", "name": os.path.normpath(path), "external-contents": copy}
                for path, copy in copies.items()
            ]
            settings = {"version": 0, "overlay-relative": True, "use-external-names": False}
            text = json.dumps(settings | {"roots": files}, ensure_ascii=False)
            (folder / "overlay.json").write_bytes(os.fsencode(text))

        if not self.headers:
            return []
        folder = cached("overlay", content_key(repr(self.headers), repr(copies)), write)
        return ["-ivfsoverlay", str(folder / "overlay.json")]


def is_self_contained(text: str, flags: Sequence[str]) -> bool:
    """Whether it surely reads only installed headers, so that the compiler need not be asked.

    That takes flags that name no path, and no mention of including but `#include <plain/name>`.
    """
    words, joined = " ".join(flags), re.sub(r"\\\s*\n", "", text)
    rest = _PLAIN_INCLUDE_OR_COMMENT.sub("", joined) + words
    return "/" not in words and not re.search("include|embed|import", rest)


def with_its_headers(make: Callable[[Headers], Source]) -> Source:
    """The source that `make` gives for the headers that it reads, as they are now.

    `make` may translate them or choose flags by them, and so lead the compiler to further ones.
    """
    headers: dict[Path, bytes] = {}
    while unknown := (source := make(headers)).unknown_headers():
        try:
            headers = headers | {path: path.read_bytes() for path in sorted(unknown)}
        except OSError as error:
            raise CannotJudgeError(f"{error.filename} cannot be read: {error.strerror}") from None
    return source


def _files_in_rule(output: str) -> list[str]:
    """What the compiler says that it has read, in the form of a rule for `make`."""
    words = re.findall(r"(?:\\[ #]|\S)+", "".join(_RULE.findall(output)).replace("\\\n", " "))
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _for_front_end(*flags: str) -> list[str]:
    return [word for flag in flags for word in ("-Xclang", flag)]
