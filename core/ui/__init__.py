"""The frame that every page uses. Each folder holds the parts of one menu's pages."""
