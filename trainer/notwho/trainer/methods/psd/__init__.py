"""MNPT as published (He, Sun, Tay and Gong), corrected: square precoders and kernel duals."""
