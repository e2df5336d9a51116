"""Reports as one HTML page, as Markdown and as CSV."""
