"""Runs the kernels that `mpy-cross` compiles as Xtensa and RV32 machine code."""
