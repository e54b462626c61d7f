"""A small notebook model in each framework, for the engines to carry.

Each cell defines `model`, and `step(model)`, which trains it once and returns the loss's bits.
"""

CELLS = {
    "torch": """
        import torch

        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(2, 2)
                self.register_buffer("row", self.layer.weight.detach()[0])
                self.optimizer = torch.optim.SGD(self.parameters(), lr=0.01, momentum=0.9)
                self.native = build_model()

            def forward(self, x):
                return self.layer(torch.from_numpy(self.native(x)) / 100) + self.row.clone()

        def step(model):
            model.optimizer.zero_grad()
            loss = model(X).square().sum()
            loss.backward()
            model.optimizer.step()
            return loss.item().hex()

        model = Net()
    """,
    "paddle": """
        import paddle

        class Net(paddle.nn.Layer):
            def __init__(self):
                super().__init__()
                self.layer = paddle.nn.Linear(2, 2)
                self.optimizer = paddle.optimizer.Adam(0.01, parameters=self.parameters())
                self.native = build_model()

            def forward(self, x):
                return self.layer(paddle.to_tensor(self.native(x)) / 100)

        def step(model):
            model.optimizer.clear_grad()
            loss = model(X).square().sum()
            loss.backward()
            model.optimizer.step()
            return loss.item().hex()

        model = Net()
    """,
    "keras": """
        import keras

        class Net(keras.Model):
            def __init__(self):
                super().__init__()
                self.layer = keras.layers.Dense(2)

            def call(self, x):
                return self.layer(x)

        def step(model):
            return float(model.train_on_batch(X[None], X[None])).hex()

        model = Net()
        model.compile(optimizer="adam", loss="mse", run_eagerly=True)
    """,
}

TRAINING = """
    step(model)
    call(actor, "replace", model)
    assert [call(actor, "apply", step) for _ in range(3)] == [step(model) for _ in range(3)]
    returned = call(actor, "give_back")
    assert type(returned) is Net and step(returned) == step(model)
"""
