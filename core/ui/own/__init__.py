"""The parts of the pages under Bring your own: a table, a checkpoint, or a run to train."""
