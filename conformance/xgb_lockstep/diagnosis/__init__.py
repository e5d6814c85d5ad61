"""Names causes. A cause is claimed only if it reproduces the numbers that the candidate gave."""
