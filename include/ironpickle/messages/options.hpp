// What the options structs have in common: a later release may add members at their end.
#pragma once

/// Stands after an options struct, with its name as it is mangled: the length, and then the name.
///
/// Modules that were built against different releases disagree on the struct's size, so each must
/// use its own constructors, destructor and assignments. An aggregate cannot declare those, to mark
/// them IRONPICKLE_LOCAL, so their symbols are hidden here.
#define IRONPICKLE_DETAIL_LOCAL_MEMBERS(name)                                                 \
  asm(".irp member, C1Ev, C2Ev, C1ERKS0_, C2ERKS0_, C1EOS0_, C2EOS0_, D1Ev, D2Ev, aSERKS0_, " \
      "aSEOS0_\n"                                                                             \
      ".weak _ZN10ironpickle" name                                                            \
      "\\member\n"                                                                            \
      ".hidden _ZN10ironpickle" name                                                          \
      "\\member\n"                                                                            \
      ".endr")
