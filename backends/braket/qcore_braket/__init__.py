"""Amazon Braket backends, for qcore."""
