"""The parts of the pages under Look inside: training, selection, constructions and mechanism."""
