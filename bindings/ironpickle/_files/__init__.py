"""`save`, `open`, parameters by name, and safetensors."""
