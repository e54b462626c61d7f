"""Where a load puts things, and what a receiver without a GPU does."""

import pytest
from on_gpu import NO_GPU, receive, round_trip, sent_by, torch_process

MIXED = """
class Wrapper(torch.Tensor):
    def __new__(cls, inner):
        return cls._make_wrapper_subclass(cls, inner.shape, device=inner.device)
    def __init__(self, inner):
        self.inner = inner
    __torch_dispatch__ = classmethod(lambda *args, **keywords: NotImplemented)

def make(device):
    with torch.device(device):
        whole, rows = torch.arange(6.0), [torch.ones(2), torch.zeros(1)]
        plain = [whole, whole[2:], torch.empty(0), torch.eye(2).to_sparse(), nn.Parameter(rows[0])]
        script = torch.jit.script(nn.Linear(1, 1))
    nested = [torch.nested.nested_tensor(rows, layout=one) for one in (torch.strided, torch.jagged)]
    return plain, (nested, nn.utils.rnn.pack_sequence(rows), Wrapper(whole), script)

values = make("cuda"), make("cpu")
ip.save([plain for plain, _ in values], "plain.ipk")
message = ip.dumps(values), Path("plain.ipk").read_bytes(), ip.Encoder().dumps(values)
"""
CHECK = """
import io
Path("plain.ipk").write_bytes(message[1])

def check_plain(plain, kind):
    assert {one.device.type for one in plain} == {kind}
    plain[1][0] = 9
    assert plain[0].tolist() == [0, 1, 9, 3, 4, 5] and plain[3].to_dense().trace() == 2

def check(kinds, **options):
    for plain, kind in zip(ip.restore("plain.ipk", **options), kinds, strict=True):
        check_plain(plain, kind)
    for values in (
        ip.loads(message[0], **options),
        ip.load(io.BytesIO(message[0]), **options),
        ip.Decoder().loads(message[2], **options),
    ):
        for (plain, (nested, packed, wrapper, script)), kind in zip(values, kinds, strict=True):
            check_plain(plain, kind)
            others = *nested, packed.data, wrapper, wrapper.inner, script(plain[0][:1])
            assert {one.device.type for one in others} == {kind}
            assert [[row.tolist() for row in one.unbind()] for one in nested] == [[[1, 1], [0]]] * 2
            assert nn.utils.rnn.pad_packed_sequence(packed)[0].tolist() == [[1, 0], [1, 0]]
"""


@pytest.fixture(scope="module")
def mixed():
    return sent_by(MIXED)


def test_each_tensor_returns_to_its_device_unless_the_load_names_one(mixed):
    receive(
        mixed,
        CHECK,
        """
        check(["cuda", "cpu"])
        for name in "cuda", "cuda:0", "gpu", "gpu:0":
            check(["cuda", "cuda"], device=name)
        with raises(ip.IncompatibleError, "cuda:99", "lacks"):
            ip.loads(message[0], device="cuda:99")
        with torch.device("cuda"):
            assert ip.loads(message[0])[1][0][0].is_cpu
        """,
    )


def test_the_variable_chooses_for_a_stock_unpickler_and_an_argument_comes_before_it(mixed):
    receive(
        mixed,
        CHECK,
        """
        check_plain(pickle.loads(message[0])[1][0], "cuda")
        check(["cuda", "cuda"])
        check(["cpu", "cpu"], device="cpu")
        """,
        env={"IRONPICKLE_DEVICE": "cuda"},
    )


def test_a_load_to_the_cpu_starts_no_cuda_context(mixed):
    receive(
        mixed,
        CHECK,
        """
        check(["cpu", "cpu"], device="cpu")
        os.environ["IRONPICKLE_DEVICE"] = "cpu"
        values = pickle.loads(message[0])
        check_plain(ip.loads(ip.dumps(values))[0][0], "cpu")
        assert ip.open("plain.ipk").tensors["0.0"].tolist() == [0, 1, 2, 3, 4, 5]
        assert not has_context()
        torch.ones(1, device="cuda")
        assert has_context()
        """,
    )


def test_a_receiver_that_sees_no_gpu_is_told_what_to_do_and_that_works(mixed):
    receive(
        mixed,
        CHECK,
        """
        assert not torch.cuda.is_available()
        for load in lambda: pickle.loads(message[0]), lambda: ip.restore("plain.ipk"):
            with raises(ip.IncompatibleError, "cuda:0", "device='cpu'", "IRONPICKLE_DEVICE=cpu"):
                load()
        check(["cpu", "cpu"], device="cpu")
        """,
        env=NO_GPU,
    )


def test_a_receiver_with_fewer_gpus_is_told_what_to_do_and_that_works():
    """It stands for a sender with one more GPU by writing what that would."""
    torch_process(
        """
        from ironpickle._base.rebuilders import made
        lacking = f"cuda:{torch.cuda.device_count()}"

        class OnTheLast:
            def __reduce__(self):
                return made("torch.tensor", np.arange(3), {"device": lacking})

        message = ip.dumps([torch.ones(1, device="cuda"), OnTheLast()])
        with raises(ip.IncompatibleError, lacking, "device="):
            ip.loads(message)
        first, last = ip.loads(message, device="cuda:0")
        assert first.device == last.device and last.tolist() == [0, 1, 2]
        """
    )


def test_a_forked_child_that_cannot_use_cuda_is_told_why(mixed):
    receive(
        mixed,
        CHECK,
        """
        import multiprocessing
        ip.loads(message[0])
        def child():
            with raises(ip.IncompatibleError, "cuda:0", "spawn", "device='cpu'"):
                ip.loads(message[0])
            plain = ip.restore("plain.ipk", device="cpu")[0]
            check_plain(ip.loads(ip.dumps(plain)), "cpu")
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        assert process.exitcode == 0
        """,
    )


def test_generators_go_on_with_the_same_numbers_and_keep_their_kind_of_device():
    sent = sent_by(
        """
        generators = torch.Generator("cuda").manual_seed(3), torch.Generator().manual_seed(4)
        draw = lambda one: torch.randn(5, generator=one, device=one.device).tolist()
        list(map(draw, generators))
        message, expected = ip.dumps((generators, draw)), list(map(draw, generators))
        """
    )
    check = """
        for device in None, "cuda", "cuda:0", "cpu":
            generators, draw = ip.loads(message, device=device)
            assert list(map(draw, generators)) == expected
            assert [one.initial_seed() for one in generators] == [3, 4]
        """
    receive(sent, check)
    refusal = """
        with raises(ip.IncompatibleError, "a generator", "initial_seed"):
            ip.loads(message, device="cpu")
        """
    receive(sent, refusal, env=NO_GPU)


def test_a_quantized_tensor_returns_to_the_gpu():
    round_trip(
        """
        values = torch.tensor([1.0, 2.0], device="cuda")
        message = ip.dumps(torch.quantize_per_tensor(values, 0.5, 0, torch.qint8))
        """,
        """
        tensor = ip.loads(message)
        assert tensor.is_cuda and tensor.int_repr().tolist() == [2, 4]
        """,
    )
