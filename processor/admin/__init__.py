"""Provisioning, release checks and operator commands. No Faust."""
