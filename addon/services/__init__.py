"""The commands behind the operators and the command line. Only these open transactions."""
