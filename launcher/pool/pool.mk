# The standing daemon, and the rollcall command.
