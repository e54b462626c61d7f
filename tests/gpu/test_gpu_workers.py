"""Connections, shared memory and pools."""

from on_gpu import round_trip, torch_process


def test_a_connection_notices_that_a_tensor_of_a_class_has_changed_on_the_gpu():
    round_trip(
        """
        class Job:
            table = torch.zeros(10_000, device="cuda")
        encoder = ip.Encoder()
        message = [encoder.dumps(Job()), encoder.dumps(Job())]
        Job.table[-1] = 5
        message.append(encoder.dumps(Job()))
        assert len(message[1]) < 1000
        """,
        """
        decoder = ip.Decoder()
        tables = [decoder.loads(one).table.clone() for one in message]
        assert [(one.is_cuda, one.sum().item()) for one in tables] == [(True, n) for n in (0, 0, 5)]
        """,
    )


def test_a_shared_model_reaches_the_gpu_of_each_process_as_its_own_copy():
    torch_process(
        """
        import subprocess
        model = nn.Linear(200, 200, device="cuda")
        handle = ip.share(model)
        reader = '''if True:
            import pickle, sys
            handle = pickle.load(sys.stdin.buffer)
            handle.get().weight.detach().zero_()
            weight = handle.get().weight
            print(weight.device, weight[199].tolist())
            '''
        for more, device in ({}, "cuda:0"), ({"IRONPICKLE_DEVICE": "cpu"}, "cpu"):
            printed = subprocess.check_output(
                [sys.executable, "-c", reader], input=pickle.dumps(handle), env=os.environ | more
            )
            assert printed.decode().strip() == f"{device} {model.weight[199].tolist()}"
        """
    )


def test_a_spawned_pool_shares_gpu_tensors_as_torch_does_and_copies_those_that_are_wrapped():
    torch_process(
        """
        import multiprocessing
        ip.install()
        class Net(nn.Linear):
            def forward(self, x):
                return super().forward(x).relu()
        def step(model, x):
            y = model(x).tolist()
            x.add_(1)
            torch.cuda.synchronize()
            return y, ip.wrap(x * 2)
        model, x = Net(3, 3, device="cuda"), torch.ones(3, device="cuda")
        expected = model(x).tolist()
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            run = lambda *args: pool.apply_async(step, args).get(120)
            copied = run(ip.wrap(model), ip.wrap(x))
            assert x.tolist() == [1] * 3
            shared = run(model, x)
            assert x.tolist() == [2] * 3
        for y, doubled in copied, shared:
            assert y == expected and doubled.is_cuda and doubled.tolist() == [4] * 3
        """
    )


def test_cloudpickle_copies_a_model_with_its_ties_after_install():
    round_trip(
        """
        ip.install()
        model = nn.Linear(2, 2, device="cuda")
        message, expected = cloudpickle.dumps((model, model.state_dict())), state_of(model)
        """,
        """
        model, state = pickle.loads(message)
        assert state_of(model) == expected and state["bias"].data_ptr() == model.bias.data_ptr()
        """,
    )
