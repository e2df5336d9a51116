"""Rules: drafting them from instruction files, and judging sessions by them."""
