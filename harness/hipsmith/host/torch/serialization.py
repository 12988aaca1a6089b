"""`torch.save`, `torch.load` and `pickle`, which keep each tensor on its device."""

from typing import Any

import torch

from hipsmith.host.sandbox.patches import Patches, Scope
from hipsmith.host.torch import placement
from hipsmith.host.torch.storages import Storage, Storages, unwatched


def patch_serialization(patches: Patches, storages: Storages) -> None:
    def location_of(_: Any, storage: Storage) -> str:
        return "cpu" if storage in storages.on_host else str(placement.GPU)

    def restore(original: Any, storage: Storage, location: str) -> Any:
        if placement.is_gpu(location):
            storages.on_host.discard(storage)
            return storage
        storages.on_host.add(storage)
        return original(storage, location)

    def rebuild(original: Any, *arguments: Any) -> Any:
        with unwatched():  # or its storage would follow the empty CPU tensor that it begins as
            return original(*arguments)

    patches.wrap(torch.serialization, "location_tag", location_of, Scope.SUBMISSION)
    patches.wrap(torch.serialization, "default_restore_location", restore, Scope.SUBMISSION)
    patches.wrap(torch._utils, "_rebuild_tensor", rebuild, Scope.SUBMISSION)
