// The private library "helper", which links the private library "deep".
[[gnu::visibility("default")]] int deep_offset();

[[gnu::visibility("default")]] int helper_offset() { return deep_offset(); }
