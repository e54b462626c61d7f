"""Loads the notebook's message from standard input, and runs the model."""

import pickle
import sys

import ironpickle as ip

known = ip.types()
message = sys.stdin.buffer.read()
model, x, expected = pickle.loads(message)

print(f"\nWhat travelled, in {len(message):,} bytes:")
for arrived in ip.types():
    if arrived not in known:
        print(f"  {arrived.name:<46} from {arrived.origin}")
for name, value in model.named_parameters():
    print(f"  {name:<46} {value.dtype}{list(value.shape)}")

y = model(x)
if (y.dtype, y.shape, y.tobytes()) != (expected.dtype, expected.shape, expected.tobytes()):
    sys.exit(f"The outputs differ:\n{y}\n{expected}")
print(f"\nThe outputs are identical, bit for bit: {y.dtype}{list(y.shape)}.")
