"""The choice of a device."""

import pytest
import torch
from support.running import refusal

from wicexp.errors import WicexpError
from wicexp.training.config import TrainerConfig
from wicexp.training.hardware import Hardware


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose CUDA does not work")
def test_a_gpu_that_is_counted_but_does_not_work_gives_way_to_the_cpu(monkeypatch, trained):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert Hardware.choose(TrainerConfig()).accelerator == "cpu"
    with pytest.raises(WicexpError, match="no CUDA device here that works"):
        Hardware.choose(TrainerConfig(accelerator="gpu"))
    assert "device='cuda'" in refusal("evaluate", f"model_dir={trained}", "device=cuda")
