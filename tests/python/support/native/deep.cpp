// The private library "deep", which has no soname.
#ifndef BUILD
#define BUILD 1
#endif

[[gnu::visibility("default")]] int deep_offset() { return BUILD == 1 ? 0 : 1000; }
