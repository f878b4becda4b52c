"""The parts of the `decode` command: each person, the table of participants, and the report."""
