"""The sacred experiments, and how their runs are scheduled and stored."""
