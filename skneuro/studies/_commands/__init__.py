"""What each command of the command line does, from files to a report."""
