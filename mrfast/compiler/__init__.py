"""Compiles users' Python functions into programs that run over the engine's own buffers.

    function -> frontend (bytecode, symbols) -> instructions -> program -> machine
                   library (rules for calls)                     primitives

`chains.running.run_chain` is the way in. docs/compiler.md says what compiles, and why it is exact.
"""
