"""Inputs that nothing was tuned to, through each interface, beside a bare loop."""
