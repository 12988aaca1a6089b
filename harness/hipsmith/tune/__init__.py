"""The search for each shape's best template and parameters."""
