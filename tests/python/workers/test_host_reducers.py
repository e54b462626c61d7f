"""After `install()`, which of a library's own reducers count. No test here starts an engine."""

import pytest
from processes import python


def test_wrap_ignores_the_reducers_of_the_pickler_that_sends_it():
    python("""
        import multiprocessing.reduction
        multiprocessing.reduction.register(complex, lambda z: (str, ("theirs",)))
        ip.install()
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.map(repr, [1j, ip.wrap([1j])]) == ["'theirs'", "[1j]"]
        """)


def test_joblibs_multiprocessing_backend_still_maps_large_arrays():
    python("""
        import joblib
        ip.install()
        task = joblib.delayed(lambda array: type(array).__name__)
        run = joblib.Parallel(2, "multiprocessing", max_nbytes=100)
        assert run([task(np.ones(2)), task(np.ones(200))]) == ["ndarray", "memmap"]
        """)


@pytest.mark.slow
def test_a_pool_gets_torchs_tensors_as_dumps_gives_them_unless_they_are_shared():
    python("""
        import multiprocessing, torch
        ip.install()

        def model():
            layer = torch.nn.Linear(2, 1)
            layer.bias.register_hook(lambda gradient: gradient * 3)
            layer.bias.group = "biases"
            layer.kept = layer(torch.ones(2))
            layer.kept.sum().backward()
            layer.array = np.zeros(1)
            layer.register_buffer("tied", torch.from_numpy(layer.array))
            return layer

        def use(layer):
            layer(torch.ones(2)).sum().backward()
            layer.tied += 1
            return layer.bias.grad.item(), layer.bias.group, layer.kept.item(), layer.array[0]

        class Marked(torch.Tensor):
            pass

        def fill(*targets):
            for target in targets:
                target.fill_(1) if torch.is_storage(target) else target.data.fill_(1)

        def targets():
            zeros = [torch.zeros(2, dtype=torch.uint8) for _ in range(4)]
            parameter = torch.nn.Parameter(zeros[1], requires_grad=False)
            return zeros[0], parameter, zeros[2].as_subclass(Marked), zeros[3].untyped_storage()

        with multiprocessing.get_context("spawn").Pool(1) as pool:
            for send in (lambda one: one), ip.wrap:
                layer = model()
                assert pool.apply(use, [send(layer)]) == use(layer)
                assert layer.array[0] == 1 and not layer.weight.is_shared()

            private, shared = targets(), [one.share_memory_() for one in targets()]
            pool.apply(fill, [*private, *map(ip.wrap, shared)])
            assert not any(one[0] for one in [*private, *shared])
            pool.apply(fill, shared)
            assert all(one[0] for one in shared)

            odd = [torch.eye(2).to_sparse(), torch.empty(2, device="meta"), torch.empty(0)]
            odd += [torch.nn.UninitializedParameter(), torch.nested.nested_tensor([torch.ones(1)])]
            odd.append(torch.quantize_per_tensor(torch.ones(2), 1.0, 0, torch.qint8))
            assert repr(pool.apply(list, [odd])) == repr(odd)

        rows = [torch.full([2], row) for row in range(4)]
        for collate in None, torch.stack:
            loader = torch.utils.data.DataLoader(rows, 4, num_workers=1, collate_fn=collate)
            [batch] = loader
            assert batch.is_shared() and batch.equal(torch.stack(rows))
        """)


@pytest.mark.slow
def test_a_pool_gets_paddles_tensors_as_dumps_gives_them_unless_they_are_shared():
    python("""
        import multiprocessing, paddle
        ip.install()

        def bump(tensor):
            tensor.add_(paddle.ones([1]))
            return tensor.name

        private, shared = paddle.zeros([1]), paddle.zeros([1])
        private.name = "mine"
        shared._share_memory()
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.map(bump, [private, shared])[0] == "mine"
        assert (private.item(), shared.item()) == (0, 1)

        rows = paddle.io.TensorDataset([paddle.arange(4.0)])
        [[batch]] = paddle.io.DataLoader(rows, batch_size=4, num_workers=1)
        assert batch.flatten().tolist() == [0, 1, 2, 3]
        """)


@pytest.mark.slow
def test_dask_uses_a_serializer_of_the_users_wherever_it_did():
    python("""
        import threading, types, torch
        from distributed.protocol import dask_deserialize, dask_serialize, deserialize, serialize
        from distributed.protocol import pickle as dasks
        ip.install()

        class Net(torch.nn.Module):
            pass
        class Session:
            def __init__(self, lock): self.lock = lock
        dask_serialize.register((Net, Session), lambda obj: ({}, [b""]))
        dask_deserialize.register((Net, Session), lambda header, frames: "the user's")
        assert deserialize(*serialize(Net())) == "the user's"

        sessions = Session(threading.Lock()), Session(None)
        locked, plain, function = dasks.loads(dasks.dumps([*sessions, lambda: 1]))
        assert (locked, type(plain), function()) == ("the user's", Session, 1)

        layer = torch.nn.Linear(1, 1)
        layer.again = layer.weight
        layer = deserialize(*serialize(layer))
        assert layer.again is layer.weight
        """)


@pytest.mark.slow
def test_rays_direct_transport_gets_every_tensor_and_its_client_its_handles():
    python("""
        import io, torch
        from ray import cloudpickle as rays
        from ray.util.client import RayAPIStub, client_pickler
        ip.install()

        class Server(pickle.Unpickler):
            def persistent_load(self, stub):
                return stub.type

        layer = torch.nn.Linear(1, 1)
        layer(torch.ones(1)).backward()
        message = client_pickler.dumps_from_client([RayAPIStub(), layer, lambda: 1], "client")
        handle, copy, function = Server(io.BytesIO(message)).load()
        assert (handle, function()) == ("Ray", 1) and copy.bias.grad == 1

        # As Ray does for a method that has a `tensor_transport`.
        beside = []
        def take_out(tensor):
            beside.append(tensor)
            return eval, (f"sys.modules['__main__'].beside[{len(beside) - 1}]", {"sys": sys})
        rays.CloudPickler.dispatch[torch.Tensor] = take_out
        copy, _ = pickle.loads(rays.dumps([layer, torch.ones(1)]))
        assert len(beside) == 3 and copy.weight.data_ptr() == layer.weight.data_ptr()
        """)
