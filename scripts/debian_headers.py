"""Put the headers of hipCUB and rocPRIM from Debian's packages into a folder. It needs no root.

Debian 12 has no hipCUB, and that of Debian 13 is too old for HIP 7. So they come from the next
release, by the mirror and the keys that this system's apt has.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASE = "forky"
PACKAGES = ("libhipcub-dev", "librocprim-dev")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_MIRROR = re.compile(r"/debian(?:\.list)?/$")  # cloud images name a list of mirrors


def main(include: Path) -> None:
    targets = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirrors = subprocess.check_output(targets, text=True).split() if shutil.which("apt-get") else []
    if not (mirror := next((each for each in mirrors if _MIRROR.search(each)), None)):
        sys.exit("apt has no mirror of Debian")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {RELEASE} main\n")
        (folder / "lists" / "partial").mkdir(parents=True)
        settings = {
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": folder / "lists",
            "Dir::Cache": folder,
            "Acquire::Languages": "none",
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        for command in (["update"], ["download", *PACKAGES]):
            if status := subprocess.call([*apt, *command], cwd=folder):
                sys.exit(status)  # apt has said why
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg", "--extract", package, folder / "files"], check=True)
        shutil.copytree(folder / "files/usr/include", include, dirs_exist_ok=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
