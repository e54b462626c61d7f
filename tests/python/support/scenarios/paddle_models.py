"""Paddle models as a notebook defines them. Each source makes `model`, and an input `x` for it.

Some also make an `optimizer` that is part of the way through training. Paddle reads the source of
what it compiles, so put the text in `linecache` before you run it, as a notebook does.
"""

import textwrap

_IMPORTS = """\
import tempfile
import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.static import InputSpec
paddle.seed(7)
"""

_GATED = """
def gate(y):
    if y.mean() > 0:
        return y * 2
    return y - 1

class Gated(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 6), nn.Linear(6, 2)

    {decorator}
    def forward(self, x):
        return self.second(gate(F.gelu(self.first(x))))

model, x = Gated(), paddle.randn([3, 4])
"""
_SPEC = "input_spec=[InputSpec([None, 4], 'float32', 'x')], full_graph=True"
_STATIC = {
    "to_static_decorator": _GATED.format(decorator=f"@paddle.jit.to_static({_SPEC})"),
    "to_static_call": _GATED.format(decorator="") + f"paddle.jit.to_static(model, {_SPEC})\n",
    "to_static_bytecode_decorator": _GATED.format(decorator="@paddle.jit.to_static"),
    "to_static_bytecode_call": _GATED.format(decorator="") + "paddle.jit.to_static(model)\n",
    "translated_layer": _GATED.format(decorator="")
    + textwrap.dedent("""
        with tempfile.TemporaryDirectory() as folder:
            paddle.jit.save(model, f"{folder}/gated", [InputSpec([None, 4], "float32", "x")])
            model = paddle.jit.load(f"{folder}/gated")
        """),
}

_MID_TRAINING = """
model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1D(8), nn.Dropout(0.25), nn.Linear(8, 2))
x = paddle.randn([5, 4])
{}
for _ in range(2):
    model(x).square().mean().backward()
    optimizer.step()
    optimizer.clear_grad()
    if not isinstance(optimizer._learning_rate, float):
        optimizer._learning_rate.step()
"""
_OPTIMIZERS = {
    "adamw_with_schedule": """
        rate = paddle.optimizer.lr.LambdaDecay(0.05, lambda epoch: 0.8**epoch)
        decayed = {one.name for one in model.parameters() if one.ndim == 2}
        optimizer = paddle.optimizer.AdamW(
            paddle.optimizer.lr.LinearWarmup(rate, 3, 0.01, 0.05),
            parameters=model.parameters(),
            apply_decay_param_fun=lambda name: name in decayed,
            grad_clip=nn.ClipGradByGlobalNorm(0.5),
        )
        """,
    "momentum_with_groups": """
        groups = [
            {"params": model[0].parameters(), "learning_rate": 0.1, "weight_decay": 0.01},
            {"params": model[1].parameters() + model[3].parameters()},
        ]
        optimizer = paddle.optimizer.Momentum(0.1, parameters=groups)
        optimizer.set_lr(0.03)
        """,
}

_MODELS = {
    "layer": """
        class Net(nn.Layer):
            scale = 0.5

            def __init__(self):
                super().__init__()
                decay = paddle.regularizer.L2Decay(0.1)
                slow = paddle.ParamAttr(learning_rate=0.5, regularizer=decay)
                self.linear = nn.Linear(4, 3, weight_attr=slow)
                self.gain = self.create_parameter([3])
                self.register_buffer("shift", paddle.randn([3]))
                self.kind, self.place = paddle.float32, paddle.CPUPlace()

            def forward(self, x):
                return self.linear(x.astype(self.kind)) * self.gain * self.scale + self.shift

        model, x = Net(), paddle.randn([2, 4])
        """,
    "containers": """
        class Net(nn.Layer):
            def __init__(self):
                super().__init__()
                self.stem = nn.Sequential(("wide", nn.Linear(4, 6)), ("act", nn.Tanh()))
                self.heads = nn.LayerDict({"a": nn.Linear(6, 2), "b": nn.Linear(6, 2)})
                self.gains = nn.ParameterList([self.create_parameter([2]) for _ in range(2)])

            def forward(self, x):
                y = self.stem(x)
                return self.heads["a"](y) * self.gains[0] + self.heads["b"](y) * self.gains[1]

        model, x = Net(), paddle.randn([2, 4])
        """,
    "loops_and_slices": """
        class Net(nn.Layer):
            def __init__(self):
                super().__init__()
                self.blocks = nn.LayerList([nn.Linear(4, 4) for _ in range(4)])
                self.columns = slice(1, None, 2)

            def forward(self, x):
                for index, block in enumerate(self.blocks[1:]):
                    x = paddle.tanh(block(x)) + index
                for step in range(2):
                    x = self.blocks[0](x)
                return x[:, self.columns] + x[:, :2]

        model, x = Net(), paddle.randn([2, 4])
        """,
    "lstm": """
        class Net(nn.Layer):
            def __init__(self):
                super().__init__()
                self.lstm = nn.LSTM(4, 6, num_layers=2, direction="bidirect")
                self.head = nn.Linear(12, 2)

            def forward(self, x):
                return self.head(self.lstm(x)[0][:, -1])

        model, x = Net(), paddle.randn([2, 5, 4])
        """,
    "rnn": """
        class Cell(nn.RNNCellBase):
            state_shape = (6,)

            def __init__(self):
                super().__init__()
                self.mix = nn.Linear(12, 6)

            def forward(self, x, state):
                state = paddle.tanh(self.mix(paddle.concat([x, state], axis=1)))
                return state, state

        class Net(nn.Layer):
            def __init__(self):
                super().__init__()
                self.simple, self.own = nn.SimpleRNN(4, 6), nn.RNN(Cell())

            def forward(self, x):
                y = self.simple(x)[0]
                return self.own(y, y[:, 0])[1]

        model, x = Net(), paddle.randn([2, 5, 4])
        """,
    "hooks": """
        def scaled(factor):
            return lambda layer, inputs, output: output * factor

        model, x = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 2)), paddle.randn([2, 4])
        model.handle = model[0].register_forward_post_hook(scaled(3))
        model[1].register_forward_pre_hook(lambda layer, inputs: (inputs[0] + 1,))
        """,
    "gradients": """
        model, x = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 2)), paddle.randn([2, 4])
        model[0].bias.stop_gradient = True
        model(x).sum().backward()
        """,
    "sparse_gradients": """
        model = nn.Sequential(nn.Embedding(9, 4, sparse=True), nn.Linear(4, 2))
        x = paddle.to_tensor([1, 7, 1])
        optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
        model(x).sum().backward()
        """,
    "py_layer": """
        class Cube(paddle.autograd.PyLayer):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return x * x * x

            @staticmethod
            def backward(ctx, grad):
                (x,) = ctx.saved_tensor()
                return grad * paddle.clip(3 * x * x, max=0.5)

        class Net(nn.Layer):
            def __init__(self):
                super().__init__()
                self.linear = nn.Linear(4, 3)

            def forward(self, x):
                return Cube.apply(self.linear(x))

        model, x = Net(), paddle.randn([2, 4])
        """,
    "nms": """
        class Detector(nn.Layer):
            def __init__(self):
                super().__init__()
                self.score = nn.Linear(4, 1)

            def forward(self, x):
                scores = F.sigmoid(self.score(x)).flatten()
                return paddle.gather(scores, paddle.vision.ops.nms(x, 0.3, scores.detach()))

        corners = paddle.rand([12, 2])
        model, x = Detector(), paddle.concat([corners, corners + 0.5], axis=1)
        """,
    "tied_weights": """
        class Net(nn.Layer):
            def __init__(self):
                super().__init__()
                self.encode, self.decode = nn.Linear(4, 4), nn.Linear(4, 4)
                self.decode.weight = self.encode.weight

            def forward(self, x):
                return self.decode(paddle.tanh(self.encode(x)))

        model, x = Net(), paddle.randn([2, 4])
        """,
    "weight_norm": """
        first = nn.utils.weight_norm(nn.Linear(4, 4))
        model = nn.Sequential(first, nn.utils.spectral_norm(nn.Linear(4, 2)))
        x = paddle.randn([2, 4])
        """,
    "resnet": """
        class Block(nn.Layer):
            def __init__(self, inputs, outputs, stride):
                super().__init__()
                self.body = nn.Sequential(
                    nn.Conv2D(inputs, outputs, 3, stride, 1, bias_attr=False),
                    nn.BatchNorm2D(outputs),
                    nn.ReLU(),
                    nn.Conv2D(outputs, outputs, 3, 1, 1, bias_attr=False),
                    nn.BatchNorm2D(outputs),
                )
                self.shortcut = nn.Conv2D(inputs, outputs, 1, stride)

            def forward(self, x):
                return F.relu(self.body(x) + self.shortcut(x))

        model = nn.Sequential(
            nn.Conv2D(3, 8, 7, 2, 3),
            nn.MaxPool2D(3, 2, 1),
            paddle.vision.models.resnet.BottleneckBlock(8, 2),
            Block(8, 16, 2),
            Block(16, 32, 2),
            nn.AdaptiveAvgPool2D(1),
            nn.Flatten(),
            nn.Linear(32, 5),
        )
        x = paddle.randn([2, 3, 32, 32])
        """,
    "se_resnet": """
        class Excite(nn.Layer):
            def __init__(self, channels):
                super().__init__()
                self.down, self.up = nn.Linear(channels, 2), nn.Linear(2, channels)

            def forward(self, x):
                weights = F.sigmoid(self.up(F.relu(self.down(x.mean(axis=[2, 3])))))
                return x * weights.unsqueeze([2, 3])

        class SEResNet(nn.Layer):
            def __init__(self):
                super().__init__()
                self.stem, self.head, self.blocks = nn.Conv2D(3, 8, 3, 2), nn.Linear(8, 5), []
                for index in range(2):
                    convolution = nn.Conv2D(8, 8, 3, padding=1, groups=2)
                    block = nn.Sequential(convolution, nn.BatchNorm(8, act="relu"), Excite(8))
                    self.blocks.append(self.add_sublayer(f"block_{index}", block))

            def forward(self, x):
                x = self.stem(x)
                for block in self.blocks:
                    x = F.relu(x + block(x))
                return self.head(x.mean(axis=[2, 3]))

        model, x = SEResNet(), paddle.randn([2, 3, 16, 16])
        """,
    "mobilenet": """
        class Classifier(paddle.vision.models.MobileNetV2):
            def forward(self, x):
                return F.log_softmax(super().forward(x))

        model, x = Classifier(scale=0.25, num_classes=5), paddle.randn([2, 3, 32, 32])
        """,
    "bert": """
        class Bert(nn.Layer):
            def __init__(self):
                super().__init__()
                self.words, self.positions = nn.Embedding(50, 16), nn.Embedding(8, 16)
                self.norm = nn.LayerNorm(16)
                block = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu")
                self.encoder = nn.TransformerEncoder(block, 2)

            def forward(self, x):
                mask = (x == 0).astype("float32").unsqueeze([1, 2]) * -1e4
                y = self.norm(self.words(x) + self.positions(paddle.arange(x.shape[1])))
                return paddle.matmul(self.encoder(y, mask), self.words.weight, transpose_y=True)

        model, x = Bert(), paddle.to_tensor([[5, 9, 31, 2, 0, 0], [7, 7, 48, 3, 11, 2]])
        """,
    "bmn": """
        class BMN(nn.Layer):
            def __init__(self, length=6, samples=4):
                super().__init__()
                self.shape = [0, 0, samples, length, length]
                self.base = nn.Sequential(nn.Conv1D(8, 8, 3, padding=1, groups=4), nn.ReLU())
                self.boundaries = nn.Conv1D(8, 2, 1)
                self.mask = paddle.rand([length, samples * length * length])
                self.volume = nn.Conv3D(8, 8, (samples, 1, 1), stride=(samples, 1, 1))
                self.confidence = nn.Conv2D(8, 2, 3, padding=1)

            def forward(self, x):
                y = self.base(x)
                proposals = self.volume(paddle.matmul(y, self.mask).reshape(self.shape)).squeeze(2)
                confidence = F.sigmoid(self.confidence(F.relu(proposals)))
                return confidence * F.sigmoid(self.boundaries(y)).unsqueeze(2)

        model, x = BMN(), paddle.randn([2, 8, 6])
        """,
}

SCENARIOS: dict[str, str] = {
    name: _IMPORTS + textwrap.dedent(source)
    for name, source in {
        **_MODELS,
        **{name: _MID_TRAINING.format(textwrap.dedent(one)) for name, one in _OPTIMIZERS.items()},
        **_STATIC,
        **{f"{name}_after_a_run": f"{source}model(x)\n" for name, source in _STATIC.items()},
    }.items()
}
