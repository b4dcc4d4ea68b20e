"""Instruments that look inside a transformer: read-outs, attention, heads and probes."""
