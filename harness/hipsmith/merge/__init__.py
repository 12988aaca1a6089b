"""Several plain submissions as one file, which picks among them by the inputs' shapes."""

from hipsmith.merge.combine import Variant, merge, require_output, write_merged

__all__ = ["Variant", "merge", "require_output", "write_merged"]
