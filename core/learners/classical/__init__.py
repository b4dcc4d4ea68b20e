"""The classical smoothers. They compute in float64, and their Jacobians are exact."""
