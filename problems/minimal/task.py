"""The task's types. A submission may import them."""

import torch

input_t = tuple[torch.Tensor, torch.Tensor]
output_t = torch.Tensor
