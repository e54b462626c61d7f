"""What crosses the bus, and what memory is held."""

from on_gpu import round_trip, torch_process


def test_only_the_viewed_bytes_leave_the_gpu():
    round_trip(
        """
        import resource
        whole = torch.arange(1 << 28, dtype=torch.int32, device="cuda").view(1 << 14, 1 << 14)
        views = [whole[5], whole[-1], whole[16:272, 3], whole[9, :8].expand(999, 8), whole[5, 2:]]
        viewed = 4 * (2 * (1 << 14) + 256 + 8)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        message = ip.dumps(views)
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 600 << 10
        assert len(message) < viewed + 1000
        named = {str(number): one for number, one in enumerate(views[:3])}
        assert over_the_bus(lambda: ip.dumps(views)) == (viewed, 0)
        assert over_the_bus(lambda: ip.save(views, "views.ipk")) == (viewed, 0)
        assert over_the_bus(lambda: ip.save_parameters(named, "views.ipk")) == (viewed - 32, 0)
        assert over_the_bus(lambda: ip.load_parameters(named, "views.ipk")) == (0, viewed - 32)
        expected = viewed, [bits(one[-256:]) for one in views]
        """,
        """
        views = ip.loads(message)
        assert over_the_bus(lambda: ip.loads(message)) == (0, expected[0])
        assert [bits(one[-256:]) for one in views] == expected[1]
        """,
    )


def test_many_views_of_the_same_bytes_cross_the_bus_about_once():
    torch_process(
        """
        whole = torch.arange(1 << 20, device="cuda")
        windows = [whole[start : start + 10_000] for start in range(500)]
        assert over_the_bus(lambda: ip.dumps(windows)) == (8 * 10_499, 0)
        blocks = [whole.view(1024, 1024)[start:, :512] for start in range(100)]
        assert whole.nbytes / 2 <= over_the_bus(lambda: ip.dumps(blocks))[0] < 3 * whole.nbytes
        """
    )


def test_a_large_view_with_gaps_needs_little_room_on_the_gpu():
    torch_process(
        """
        view = torch.arange(1 << 27, dtype=torch.int32, device="cuda").view(2, -1, 1024)[..., :500]
        held = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        message = ip.dumps(view)
        assert torch.cuda.max_memory_allocated() - held <= 32 * MIB < view.nbytes / 7
        assert ip.loads(message).equal(view)
        """
    )


def test_large_copies_go_through_a_little_pinned_memory():
    round_trip(
        """
        tensor = torch.arange(50_000_003, dtype=torch.int32, device="cuda")
        assert over_the_bus(lambda: ip.dumps(tensor), "Pinned") == (tensor.nbytes, 0)
        ip.save_parameters({"w": tensor}, "w.ipk")
        blank = {"w": torch.zeros_like(tensor)}
        load = lambda: ip.load_parameters(blank, "w.ipk")
        assert over_the_bus(load, "Pinned") == (0, tensor.nbytes)
        assert blank["w"].equal(tensor)
        message = ip.dumps(tensor)
        assert torch.cuda.host_memory_stats()["allocated_bytes.peak"] < 33 * MIB
        """,
        """
        assert over_the_bus(lambda: ip.loads(message), "Pinned") == (0, 200_000_012)
        assert ip.loads(message).equal(torch.arange(50_000_003, dtype=torch.int32, device="cuda"))
        assert torch.cuda.host_memory_stats()["allocated_bytes.peak"] < 33 * MIB
        """,
    )


def test_no_gpu_memory_is_held_after_a_dump_or_a_load_even_without_the_collector():
    torch_process(
        """
        import io
        gc.disable()
        def make():
            model = nn.Linear(300, 300, device="cuda")
            return model, model.weight.detach()[:, ::2], torch.eye(3, device="cuda").to_sparse()
        encoder, decoder, handles = ip.Encoder(), ip.Decoder(), []
        def through_a_stream(value):
            ip.Pickler(file := io.BytesIO()).dump(value)
            return ip.load(io.BytesIO(file.getvalue()))
        def through_a_file(value):
            ip.save(value, "value.ipk")
            return ip.restore("value.ipk", trust=True)
        def through_plain_data(value):
            return through_a_file(value[0].state_dict())
        def through_parameters(value):
            ip.save_parameters(value[0], "value.ipk")
            ip.load_parameters(value[0], "value.ipk")
            return value
        def through_shared_memory(value):
            handles.append(ip.share(value))
            return handles[-1].get()
        def through_a_message(value):
            return pickle.loads(ip.dumps(value))
        def through_a_connection(value):
            return decoder.loads(encoder.dumps(value))
        held = {}
        for name, way in [one for one in globals().items() if one[0].startswith("through_")]:
            way(make())  # An import may leave cycles.
            gc.collect()
            value = way(make())
            assert 360_000 < torch.cuda.memory_allocated() < 400_000, name
            del value
            held[name] = torch.cuda.memory_allocated()
        assert list(held.values()) == [0] * 7, held
        """
    )


def test_a_load_that_does_not_fit_says_so_and_holds_nothing():
    round_trip(
        """
        message = ip.dumps([torch.ones(size * MIB, device="cuda") for size in (1, 32)])
        """,
        """
        torch.cuda.set_per_process_memory_fraction(64 * MIB / torch.cuda.mem_get_info()[1])
        gc.disable()
        try:
            ip.loads(message)
        except torch.OutOfMemoryError:
            pass
        else:
            raise AssertionError("it fitted")
        assert torch.cuda.memory_allocated() == 0
        assert ip.loads(message, device="cpu")[1].sum() == 32 * MIB
        """,
    )
