"""Training goes on with the same bits, and parameters go to and from files."""

import pytest
from on_gpu import NO_GPU, receive, round_trip, sent_by, torch_process

TRAINING = """
torch.use_deterministic_algorithms(True)
warnings.filterwarnings("error", "RNN module weights")

def train(model, x, optimizer, scaler, steps):
    losses = []
    for _ in range(steps):
        with torch.autocast("cuda", enabled=scaler.is_enabled()):
            y = model(x)
            loss = (y[0] if type(y) is tuple else y).float().sin().mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        losses.append(loss.item().hex())
    return losses, state_of(model)
"""
MODELS = {
    "convolutions in mixed precision": """
        model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Dropout()).cuda()
        model, x = model.to(memory_format=torch.channels_last), torch.randn(4, 3, 8, 8)
        is_mixed = True
        """,
    "a notebook's transformer with tied weights and a fused optimizer": """
        class Tiny(nn.Module):
            def __init__(self):
                super().__init__()
                self.table, self.head = nn.Embedding(20, 16), nn.Linear(16, 20)
                self.block = nn.TransformerEncoderLayer(16, 2, 32)
                self.head.weight = self.table.weight
            def forward(self, x):
                return self.head(self.block(self.table(x)))
        model, x, options = Tiny().cuda().bfloat16(), torch.randint(20, (5, 2)), {"fused": True}
        """,
    "an LSTM of cuDNN's": """
        model = nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3).cuda()
        x = torch.randn(5, 2, 4)
        """,
    "a GRU of cuDNN's with no bias": """
        model, x = nn.GRU(4, 6, 2, bias=False).cuda(), torch.randn(5, 2, 4)
        """,
    "a compiled module": """
        model = torch.compile(nn.Sequential(nn.Linear(4, 4), nn.GELU()).cuda(), fullgraph=True)
        x = torch.randn(3, 4)
        """,
}


@pytest.mark.parametrize("name", MODELS)
def test_training_goes_on_with_the_same_bits(name):
    sent = sent_by(
        TRAINING,
        "options, is_mixed = {}, False",
        MODELS[name],
        """
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, **options)
        run = model, x.cuda(), optimizer, torch.amp.GradScaler(init_scale=64, enabled=is_mixed)
        train(*run, 2)
        message, expected = ip.dumps((run, torch.cuda.get_rng_state())), train(*run, 3)
        assert len(set(expected[0])) == 3, "it does not learn"
        """,
    )
    receive(
        sent,
        TRAINING,
        """
        run, random_state = ip.loads(ip.dumps(pickle.loads(message)))
        torch.cuda.set_rng_state(random_state)
        assert train(*run, 3) == expected
        """,
    )


BUILD = (
    TRAINING
    + """
def build(device="cuda"):
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 4))
    model[2].weight = model[0].weight
    model[1].register_buffer("coarse", torch.randn(2, 3).bfloat16().T)
    model[1].register_buffer("none", torch.empty(0))
    model.to(device)
    x = torch.arange(12.0).view(3, 4).sin().to(device)
    return model, x, torch.optim.Adam(model.parameters(), 0.1), torch.amp.GradScaler(enabled=False)
"""
)


def test_state_dicts_load_from_a_file_without_trust_and_training_resumes():
    round_trip(
        """
        run = model, _, optimizer, _ = build()
        train(*run, 2)
        ip.save([model.state_dict(), optimizer.state_dict()], "states.ipk")
        message, expected = Path("states.ipk").read_bytes(), train(*run, 3)
        """,
        """
        Path("states.ipk").write_bytes(message)
        run = model, _, optimizer, _ = build()
        states = ip.restore("states.ipk")
        assert states[0]["0.weight"].data_ptr() == states[0]["2.weight"].data_ptr()
        model.load_state_dict(states[0])
        optimizer.load_state_dict(states[1])
        assert train(*run, 3) == expected
        """,
        both=BUILD,
    )


def test_a_model_that_began_on_the_cpu_trains_on_the_gpu_as_one_that_torch_has_moved():
    round_trip(
        """
        run = build("cpu")
        train(*run, 2)
        message, moved = ip.dumps(run), build()
        for index in 0, 2:
            moved[index].load_state_dict(copy.deepcopy(run[index].state_dict()))
        expected = train(*moved, 3)
        """,
        "assert train(*ip.loads(message, device='cuda'), 3) == expected",
        both=BUILD,
    )


def test_parameters_are_saved_from_the_gpu_and_loaded_into_it_in_place():
    sent = sent_by(
        BUILD,
        """
        run = build()
        train(*run, 2)
        ip.save_parameters(run[0], "model.ipk")
        message, expected = Path("model.ipk").read_bytes(), state_of(run[0])
        """,
    )
    start = 'Path("model.ipk").write_bytes(message)'
    receive(
        sent,
        BUILD,
        start,
        """
        for target in (lambda model: model), nn.Module.state_dict:
            model = build()[0]
            before, address = state_of(model), model[0].weight.data_ptr()
            with raises(ip.SchemaError, "nothing was changed"):
                ip.load_parameters(target(model[:2]), "model.ipk")
            assert state_of(model) == before
            ip.load_parameters(target(model), "model.ipk", only=["1"])
            assert state_of(model) == before | {n: v for n, v in expected.items() if n[0] == "1"}
            ip.load_parameters(target(model), "model.ipk")
            assert state_of(model) == expected and model[2].weight.data_ptr() == address
        """,
    )
    receive(
        sent,
        BUILD,
        start,
        """
        model, stored = build("cpu")[0], ip.read_parameters("model.ipk")
        assert np.shares_memory(stored["0.weight"], stored["2.weight"])
        ip.load_parameters(model, "model.ipk")
        assert state_of(model) == {name: ("cpu", one) for name, (_, one) in expected.items()}
        """,
        env=NO_GPU,
    )


def test_parameters_are_cast_and_a_load_writes_only_the_viewed_elements():
    torch_process(
        """
        ip.save_parameters({"w": torch.tensor([1.001, 2], device="cuda")}, "w.ipk", dtype="bf16")
        whole = torch.full((2, 3), 7.0, device="cuda")
        ip.load_parameters({"w": whole[:, 1]}, "w.ipk")
        assert whole.tolist() == [[7, 1, 7], [7, 2, 7]]
        """
    )


def test_a_model_whose_state_dict_gives_copies_gets_the_values_through_its_own_loader():
    torch_process(
        """
        class Copying:
            def __init__(self, buffer):
                self.w, self.buffer = torch.zeros(3, device="cuda"), buffer
            def state_dict(self):
                return {"w": self.w.clone() if self.buffer is None else self.buffer.copy_(self.w)}
            def load_state_dict(self, state):
                self.w.copy_(state["w"])
        ip.save_parameters({"w": torch.arange(3.0)}, "w.ipk")
        for model in Copying(None), Copying(torch.zeros(3, device="cuda")):
            ip.load_parameters(model, "w.ipk")
            assert model.w.tolist() == [0, 1, 2]
        """
    )


def test_a_layer_saves_the_gpu_module_that_it_holds_and_refuses_to_write_into_it():
    torch_process(
        """
        class Outer(ip.Layer):
            def forward(self, x): ...
        layer = Outer()
        layer.inner = nn.Linear(2, 2, device="cuda")
        ip.save_parameters(layer, "layer.ipk")
        stored = ip.read_parameters("layer.ipk")
        assert stored["inner.weight"].tolist() == layer.inner.weight.tolist()
        with raises(ip.SchemaError, "read-only: inner.weight"):
            layer.load_state_dict(stored)
        """
    )


def test_a_model_follows_weight_updates_in_place_and_is_saved_in_the_background():
    torch_process(
        """
        def new():
            model = nn.Sequential(nn.Embedding(50, 8), nn.Linear(8, 50)).bfloat16().cuda()
            model[1].weight = model[0].weight
            return model
        ours, theirs, encoder, decoder = new(), new(), ip.Encoder(), ip.Decoder()
        address = theirs[0].weight.data_ptr()
        for step in range(3):
            ours[0].weight.data[step] += 1
            decoder.load_parameters(theirs, encoder.dumps_parameters(ours))
            assert state_of(theirs) == state_of(ours)
        assert theirs[0].weight.data_ptr() == theirs[1].weight.data_ptr() == address

        ip.save_parameters(ours, "a.ipk", background=True)
        ours[0].weight.data += 1
        assert state_of(ip.load_parameters(ours, "a.ipk")) == state_of(theirs)
        """
    )
