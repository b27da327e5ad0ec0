"""The run folder, and all that is read from it. Nothing here needs an engine."""
