"""The default method: layered precoders, few-bit codes and a kernel privacy constraint."""
