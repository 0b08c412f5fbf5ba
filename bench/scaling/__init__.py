"""How the time and memory of every public call grow, and how soon the long ones answer Ctrl-C."""
