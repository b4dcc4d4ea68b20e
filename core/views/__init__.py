"""One view for each question: its data, the figure of that data, and the sentence about it."""
