"""The cells of a notebook, and what each has of the others.

Each cell is a plugin. One that names something of an earlier cell is compiled with that cell's text
before its own, as if that were a header, and links that cell's plugin. The registry then takes the
two copies of a class for one type, and a message with the later plugin carries the earlier one too.

1. `outline` cuts a cell into its declarations, and `scopes` finds the names that each one mentions.
2. `definitions` knows which cell has each name now, and which earlier text a new cell needs.
3. `variables` and `copies` keep that text's variables from being made a second time.
4. `headers` writes that text out, `options` chooses the flags, and `compiling` asks the compiler.
5. `notebook` takes a new cell through those steps, and keeps it.

`output` shows what the code prints, and `moving` takes live objects to the new classes.
"""
