"""Tensors on a GPU arrive there, with their bits, layouts and ties."""

from on_gpu import round_trip, torch_process


def test_every_dtype_keeps_its_bits_whole_and_with_gaps():
    round_trip(
        """
        dtypes = {one for one in vars(torch).values() if isinstance(one, torch.dtype)}
        dtypes = [one for one in dtypes if "torch.q" not in str(one)]
        raw = lambda: torch.arange(64, dtype=torch.uint8, device="cuda")
        message = ip.dumps([(raw().view(one), raw().view(one)[1::2]) for one in dtypes])
        expected = list(map(str, dtypes))
        """,
        """
        pairs = ip.loads(message)
        assert [str(whole.dtype) for whole, _ in pairs] == expected and len(expected) > 35
        for whole, odd in pairs:
            assert whole.is_cuda and odd.is_cuda and odd.dtype == whole.dtype
            assert whole.view(torch.uint8).tolist() == list(range(64))
            wanted = [byte for byte in range(64) if byte // whole.itemsize % 2]
            assert odd.view(torch.uint8).tolist() == wanted
        """,
    )


def test_shapes_strides_and_flags_are_kept_in_every_protocol():
    round_trip(
        """
        class Tagged(torch.Tensor): ...
        with torch.device("cuda"):
            z = torch.randn(3, dtype=torch.complex64)
            tensors = [
                torch.tensor(2.5), torch.empty(0, 3), torch.ones(4, 4)[4:], torch.randn(3, 4).t(),
                torch.randn(3).expand(5, 3), torch.randn(9).unfold(0, 3, 1), z.conj(),
                z.conj().imag, torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
                torch.randn(2, requires_grad=True), nn.Parameter(torch.randn(2)),
                nn.Buffer(torch.ones(1)), torch.randn(2).as_subclass(Tagged),
            ]
            with torch.inference_mode():
                tensors.append(torch.randn(2))
                message = [ip.dumps(tensors)]
        message += [ip.dumps(tensors, protocol) for protocol in range(6)]
        expected = list(map(describe, tensors))
        """,
        "for one in message: assert list(map(describe, pickle.loads(one))) == expected",
        both="""
        def describe(one):
            flags = one.requires_grad, one.is_conj(), one.is_neg(), isinstance(one, nn.Buffer)
            return type(one).__name__, str(one.device), one.stride(), flags, bits(one)
        """,
    )


def test_views_share_one_storage_in_messages_buffers_files_and_shared_memory():
    round_trip(
        """
        whole = torch.arange(250_000.0, device="cuda").view(500, 500)
        views = [whole[:, 7], whole[3], whole, whole.t(), whole.view(torch.int32)]
        buffers = []
        head = ip.dumps(views, buffer_callback=buffers.append)
        ip.save(views, "views.ipk")
        message = ip.dumps(views), head, list(map(bytes, buffers)), Path("views.ipk").read_bytes()
        assert max(len(message[0]), len(message[3])) < 1.02 * whole.nbytes
        """,
        """
        Path("views.ipk").write_bytes(message[3])
        handle, buffers = ip.share(ip.loads(message[0])), list(map(bytearray, message[2]))
        loads = [
            lambda: ip.loads(message[0]), lambda: ip.loads(message[1], buffers=buffers),
            lambda: ip.restore("views.ipk"), lambda: ip.restore("views.ipk", mmap=True), handle.get,
        ]
        for column, row, whole, transposed, integers in [load() for load in loads * 2]:
            assert whole.is_cuda and whole.flatten().tolist() == list(range(250_000))
            row[7] = 1
            assert whole[3, 7] == transposed[7, 3] == column[3] == 1
            assert integers[3, 7] == 0x3F800000
            assert row.untyped_storage() is whole.untyped_storage()
        """,
    )


def test_random_views_have_the_values_and_the_ties_that_they_would_have_on_the_cpu():
    round_trip(
        """
        import random
        rng, message = random.Random(1), []
        def views_of(whole, layouts):
            return [whole.as_strided(*one) for one in layouts]
        for _ in range(300):
            layouts = []
            for _ in range(rng.randint(1, 5)):
                axes = range(rng.randint(0, 3))
                shape = [rng.randint(1, 5) for _ in axes]
                strides = [rng.choice([0, 1, 1, 2, 5, 16]) for _ in axes]
                layouts.append((shape, strides, rng.randrange(60)))
            wholes = torch.arange(256), torch.arange(256, device="cuda")
            message.append([ip.dumps(views_of(one, layouts)) for one in wholes])
        """,
        """
        def after_writes(views):
            seen = [one.tolist() for one in views]
            for number, one in enumerate(views):
                one[(-1,) * one.ndim] = -1 - number
            return seen, [(one.tolist(), one.stride()) for one in views]
        for from_cpu, from_gpu in message:
            views = ip.loads(from_gpu)
            assert all(one.is_cuda for one in views)
            assert after_writes(views) == after_writes(ip.loads(from_cpu))
        """,
    )


def test_sparse_tensors_of_every_layout_arrive():
    round_trip(
        """
        dense = torch.randn(4, 4, device="cuda").relu()
        tensors = [
            dense.to_sparse(), dense.to_sparse(1), (0 * dense).to_sparse(), dense.to_sparse_csr(),
            torch.sparse_coo_tensor([[1, 1]], [2.0, 3.0], [4], device="cuda"),
            dense.to_sparse_csc(), dense.to_sparse_bsr((2, 2)), dense.to_sparse_bsc((2, 2)),
        ]
        message, expected = ip.dumps(tensors), list(map(describe, tensors))
        """,
        """
        for device, kind in ("cpu", "cpu"), (None, "cuda"):
            tensors = ip.loads(message, device=device)
            assert {one.device.type for one in tensors} == {kind}
            assert list(map(describe, tensors)) == expected
        """,
        both="""
        def describe(one):
            return str(one.layout), one._nnz(), one.is_sparse and one.is_coalesced(), bits(one)
        """,
    )


def test_wrong_sparse_indices_in_a_file_are_refused_and_the_gpu_still_works():
    torch_process(
        """
        with torch.sparse.check_sparse_tensor_invariants(False), torch.device("cuda"):
            wrong = [
                torch.sparse_coo_tensor([[0, 9]], [1.0, 2.0], [4]),
                torch.sparse_csr_tensor([0, 1, 2], [0, 7], [1.0, 2.0], [2, 2]),
                torch.sparse_csr_tensor([0, 9, 2], [0, 1], [1.0, 2.0], [2, 2]),
            ]
        for one in wrong:
            ip.save(one, "wrong.ipk")
            with raises(ip.CorruptError, "no torch tensor"):
                ip.restore("wrong.ipk")
            assert torch.ones(3, device="cuda").sum() == 3
        """
    )


def test_gradients_and_hooks_arrive():
    round_trip(
        """
        table = nn.Embedding(5, 2, sparse=True, device="cuda")
        computed = table(torch.tensor([1, 1], device="cuda")) * 2
        computed.retain_grad()
        computed.sum().backward()
        hooked = nn.Parameter(torch.ones(2, device="cuda"))
        hooked.grad = torch.full_like(hooked, 0.5)
        hooked.register_hook(lambda grad: 3 * grad)
        message, expected = ip.dumps([table.weight, computed, hooked]), bits(table.weight.grad)
        """,
        """
        for device in None, "cpu":
            weight, computed, hooked = ip.loads(message, device=device)
            assert weight.grad.is_sparse and bits(weight.grad) == expected
            assert weight.grad.is_cuda == computed.grad.is_cuda == (device is None)
            assert computed.is_leaf and computed.grad.tolist() == [[1, 1]] * 2
            hooked.sum().backward()
            assert hooked.grad.tolist() == [3.5, 3.5]
        """,
    )


def test_what_another_stream_is_still_writing_is_waited_for():
    round_trip(
        """
        class Holder(ip.Layer):
            def forward(self, x): ...
        def in_a_file(save):
            return lambda tensor: (save({"w": tensor}, "w.ipk"), ip.read_parameters("w.ipk"))[1]
        def in_a_layer(tensor):
            holder = Holder()
            holder.w = tensor
            return holder.state_dict()
        tensor = torch.zeros(1000, device="cuda")
        reads = in_a_file(ip.save), in_a_file(ip.save_parameters), in_a_layer
        for value, read in enumerate(reads, 1):
            with late():
                tensor.fill_(value)
            assert read(tensor)["w"].tolist() == [value] * 1000
        with late():
            tensor.fill_(7)
        message = ip.dumps(tensor)
        """,
        """
        with torch.cuda.stream(torch.cuda.Stream()):
            tensor = ip.loads(message)
        assert tensor.tolist() == [7] * 1000
        """,
    )


def test_pinned_memory_arrives_with_what_the_gpu_was_writing_to_it_and_starts_no_context():
    round_trip(
        """
        pinned, values = torch.zeros(1000).pin_memory(), torch.arange(1000.0, device="cuda")
        with late():
            pinned.copy_(values, non_blocking=True)
        message = ip.dumps((pinned, pinned[10:]))
        assert pinned.is_pinned()
        """,
        """
        pinned, tail = ip.loads(message)
        assert pinned.tolist() == list(range(1000)) and tail.data_ptr() == pinned.data_ptr() + 40
        assert pinned.is_cpu and not has_context()
        """,
    )


def test_a_reducer_may_fill_one_tensor_anew_for_each_object():
    round_trip(
        """
        scratch = torch.zeros(1, device="cuda")
        class Row:
            def __init__(self, value, size):
                self.value, self.size = value, size
            def __reduce__(self):
                return list, ([scratch.resize_(self.size).fill_(self.value)[:]],)
        message = ip.dumps([Row(1, 2), Row(2, 2), Row(3, 1000), Row(4, 1)])
        """,
        "assert [row.tolist() for [row] in ip.loads(message)] == [[1, 1], [2, 2], [3] * 1000, [4]]",
    )


def test_a_tensor_whose_storage_was_freed_is_refused():
    torch_process(
        """
        for size in 0, 4:
            tensor = torch.ones(1000, device="cuda")
            tensor.untyped_storage().resize_(size)
            with raises(ip.SaveError, '["w"]', "storage does not hold"):
                ip.dumps({"w": tensor})
            with raises(ip.SaveError, "storage does not hold"):
                ip.save_parameters({"w": tensor}, "w.ipk")
        """
    )


def test_streams_events_and_cpp_fields_refuse():
    torch_process(
        """
        for one in torch.cuda.Stream(), torch.cuda.Event(), torch.cuda.CUDAGraph():
            with raises(ip.SaveError, '["it"]'):
                ip.dumps({"it": one})
        class Same(ip.Layer):
            def forward(self, x):
                return x
        with raises(TypeError, "to the CPU first"):
            Same()(torch.ones(1, device="cuda"))
        """
    )
