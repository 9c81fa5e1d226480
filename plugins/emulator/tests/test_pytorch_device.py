"""`device="cuda"` on the emulated device. PyTorch is optional, so these run only where it is installed."""

import pytest
import triton
import triton.language as tl

import wavepass
from wavepass_emulator import triton_device
from wavepass_toolchain import enable

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))


@triton.jit
def double(x, y):
    at = tl.arange(0, 64)
    tl.store(y + at, 2 * tl.load(x + at))


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        assert x.is_cuda
        y = torch.empty(64, dtype=x.dtype, device="cuda")
        double[(1,)](x.contiguous(), y)
        return y

    backward = forward


def test_forward_and_backward():
    with triton_device("gfx950"):
        assert torch.cuda.get_device_properties(0).gcnArchName == "gfx950"
        x = torch.randn(65, device="cuda", dtype=torch.bfloat16, requires_grad=True)
        (y := Double.apply(x[1:])).sum().backward()
        torch.testing.assert_close(y, 2 * x[1:])
        assert (x.grad.tolist(), x.grad.device) == ([0] + [2] * 64, torch.device("cuda", 0))
    assert not x.is_cuda


def test_a_tensor_is_copied_exactly_when_it_moves():
    with triton_device("gfx942"):
        host = torch.ones(64)
        device = host.cuda()
        back = device.cpu()
        double[(1,)](device, device.to("cuda"), num_warps=1)
        assert [each.sum().item() for each in (host, device, back)] == [64, 128, 64]
        assert [each.device.type for each in (host, device[1:], back, back.copy_(device))] == [
            "cpu",
            "cuda",
            "cpu",
            "cpu",
        ]
        assert torch.nn.Linear(2, 2).to("cuda").weight.is_cuda
        torch.set_default_device("cuda")
        assert torch.rand(2, generator=torch.Generator("cuda")).is_cuda


@triton.jit
def double_each(table):
    pointers = tl.load(table + tl.arange(0, 2)).to(tl.pointer_type(tl.float32))
    tl.store(pointers, 2 * tl.load(pointers))


def test_a_table_of_addresses():
    with triton_device("gfx942"):
        tensors = [torch.tensor([value, 0.0], device="cuda") for value in (1, 3)]
        double_each[(1,)](torch.tensor([each.data_ptr() for each in tensors], device="cuda"), num_warps=1)
        assert torch.cat(tensors).tolist() == [2, 0, 6, 0]


class Triple(wavepass.Pass):
    name, format = "triple", "ll"

    def run(self, function, context):
        for instruction in (each for block in function.blocks for each in block.instructions):
            if instruction.opcode == "fmul":
                instruction.text = instruction.text.replace("2.0", "3.0")


@pytest.mark.filterwarnings("ignore:wavepass")
def test_measuring_copies_tensors():
    with triton_device("gfx942"), enable([Triple()], measure=True, fallback="never"):
        values = torch.ones(68, device="cuda")
        kernel = double[(1,)](values[4:], values[4:], num_warps=1)
    assert kernel.metadata.wavepass["measured"]["reason"] == "differs"
    assert values.tolist() == [1] * 4 + [2] * 64
