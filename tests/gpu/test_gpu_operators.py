"""CUDA code that the sender has compiled reaches a process that has no compiler and no files."""

from on_gpu import receive, sent_by
from processes import NO_COMPILER

BUILD = '''
from torch.utils.cpp_extension import load_inline

os.environ["TORCH_EXTENSIONS_DIR"] = os.path.abspath("built")
DECLARATION = """
#include <torch/extension.h>
at::Tensor cubed(const at::Tensor& x);
"""
KERNEL = """
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAStream.h>

__global__ void cube(const float* x, float* y) {
  y[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x] * x[threadIdx.x];
}

at::Tensor cubed(const at::Tensor& x) {
  at::Tensor dense = x.contiguous(), y = at::empty_like(dense);
  cube<<<1, y.numel(), 0, c10::cuda::getCurrentCUDAStream()>>>(
      dense.data_ptr<float>(), y.data_ptr<float>());
  return y;
}
"""

def build(source="", **options):
    return load_inline(
        "mine", DECLARATION + source, KERNEL, extra_cflags=["-O0"], no_implicit_headers=True,
        **options,
    )
'''
BLIND = """
import shutil
assert not (shutil.which("nvcc") or shutil.which("g++") or os.path.exists(expected[0]))
x = torch.tensor([1.0, 2.0, -3.0], device="cuda", requires_grad=True)
"""


def test_a_cuda_function_of_load_inline_runs():
    sent = sent_by(
        BUILD,
        """
        inline = build(functions=["cubed"])
        message = ip.dumps((inline.cubed, lambda x: inline.cubed(x) + 1))
        expected = [inline.__file__]
        """,
    )
    check = """
        cubed, more = pickle.loads(message)
        assert cubed(x).is_cuda and cubed(x).tolist() == [1, 8, -27]
        assert more(x).tolist() == [2, 9, -26]
        """
    receive(sent, BLIND, check, env=NO_COMPILER)


def test_a_model_trains_with_cuda_operators_whose_gradients_are_in_cpp_and_in_python():
    sent = sent_by(
        BUILD,
        '''
        library = build("""
        struct Cube : torch::autograd::Function<Cube> {
          static at::Tensor forward(torch::autograd::AutogradContext*, const at::Tensor& x) {
            return cubed(x);
          }
          static torch::autograd::tensor_list backward(torch::autograd::AutogradContext*,
                                                       torch::autograd::tensor_list gradients) {
            return {cubed(gradients[0] * 2)};  // Only this library would give that.
          }
        };
        TORCH_LIBRARY(mine, library) {
          library.def("whole(Tensor x) -> Tensor",
                      [](const at::Tensor& x) { return Cube::apply(x); });
          library.def("bare(Tensor x) -> Tensor");
        }
        TORCH_LIBRARY_IMPL(mine, CUDA, library) { library.impl("bare", cubed); }
        """, is_python_module=False)
        torch.library.register_autograd("mine::bare", lambda ctx, gradient: gradient * 5)

        class Net(nn.Linear):
            def forward(self, x):
                return torch.ops.mine.bare(torch.ops.mine.whole(super().forward(x)))

        def step(model):
            model(torch.ones(3, device="cuda")).sum().backward()
            torch.optim.SGD(model.parameters(), lr=1e-4).step()
            return state_of(model)

        model = Net(3, 3, device="cuda")
        message = ip.dumps((model, step, torch.ops.mine.whole, torch.ops.mine.bare))
        expected = library, step(model)
        ''',
    )
    check = """
        model, step, whole, bare = pickle.loads(message)
        for operator, gradient in (whole, 8), (bare, 5):
            y = operator(x)
            assert y.is_cuda and y.tolist() == [1, 8, -27]
            assert torch.autograd.grad(y.sum(), x)[0].tolist() == [gradient] * 3
        assert state_of(model) != expected[1] == step(model)
        """
    receive(sent, BLIND, check, env=NO_COMPILER)
