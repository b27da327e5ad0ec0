"""The settings of switches and NICs."""
