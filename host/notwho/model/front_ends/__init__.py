"""Front ends: from a window of counts to features."""
