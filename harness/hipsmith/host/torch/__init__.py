"""Torch as on a GPU: `cuda` tensors, `torch.cuda`, operators and extensions."""
