"""One package for each framework, loaded by name. `_base/adapters.py` says what it must do."""
