"""Runs the job that arrives on standard input. It has none of the sender's definitions."""

import sys

import ironpickle as ip

train, model, optimizer = ip.load(sys.stdin.buffer)
loss = train(model, optimizer, steps=10)
ip.dump((loss, model), sys.stdout.buffer)
