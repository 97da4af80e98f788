"""Sending results to their destinations: C-STORE, STOW-RS and HL7 over MLLP."""
