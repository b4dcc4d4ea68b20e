"""The tour: its steps, and the views that only it shows."""
