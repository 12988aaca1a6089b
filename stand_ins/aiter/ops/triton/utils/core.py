"""Where files write their tuning tables: a folder that ends with the process."""

import tempfile
from pathlib import Path

_folder = tempfile.TemporaryDirectory(prefix="aiter-")
Path(_folder.name, "configs", "gemm").mkdir(parents=True)

AITER_TRITON_OPS_PATH = _folder.name
AITER_TRITON_CONFIGS_PATH = f"{_folder.name}/configs"
