"""What can be learnt about a design without spending anything."""
