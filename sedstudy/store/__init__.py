"""Everything that sedstudy stores: the records' types, the folders' layout and their migration."""
