"""When each row was measured, and rows brought onto an even grid."""
