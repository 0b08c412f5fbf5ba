"""What users pass in, turned into checked float64 arrays and plain options."""
