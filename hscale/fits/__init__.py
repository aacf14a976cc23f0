"""One call for each job, in the user's units, with everything tuned from the data."""
