"""The study folder's layout and files."""
