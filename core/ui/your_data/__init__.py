"""The widgets of /your-data: the table, how to read it, its learners, and its downloads."""
