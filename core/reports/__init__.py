"""Results and figures as text, JSON and HTML."""
