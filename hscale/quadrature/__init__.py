"""Every rule for an integral or a sum over cells."""
