"""`grid_sample`, whose decomposition differs from PyTorch's usual one."""

import pytest
import torch
from torch_helpers import assert_close, compiled, fresh_dynamo  # noqa: F401


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize(("padding", "aligns"), [("zeros", False), ("border", True), ("reflection", False)])
def test_points_within_and_outside_the_image(mode, padding, aligns):
    def sample(image, grid):
        return torch.nn.functional.grid_sample(image, grid, mode, padding, aligns)

    torch.manual_seed(0)
    image, grid = torch.randn(2, 9, 7, 11), torch.rand(2, 5, 19, 2) * 3 - 1.5
    assert_close(compiled(sample, fallback=False)(image, grid), sample(image, grid))
