"""Starting an agent, fencing it in, and stopping all that it started."""
