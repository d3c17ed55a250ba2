"""What each measurement returns, and the run record that keeps it."""
