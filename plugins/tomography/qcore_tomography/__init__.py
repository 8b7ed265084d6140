"""State and process tomography with intervals."""
