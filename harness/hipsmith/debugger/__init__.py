"""Show what one line's instructions read and wrote, in one wave."""
