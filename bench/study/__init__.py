"""What the simulation studies share: a command line, seeded trials on several processes, and a page of results."""
