"""The inner loops, each twice: as machine code in `viper`, and in `plain` Python."""
