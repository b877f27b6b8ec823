"""What became of a frame. The wire's own outcomes are in `notwho.node.wire.format`."""

ACCEPTED = "accepted"
LATE = "late"
DUPLICATE = "duplicate"
MALFORMED = "malformed"
WRONG_MODEL = "wrong_model"
UNKNOWN_LINK = "unknown_link"
SKIPPED = "skipped"
