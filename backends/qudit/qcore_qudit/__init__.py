"""State-vector and density-matrix simulator for sites of any dimension."""
