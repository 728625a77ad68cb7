"""Which trial comes next and which goes on, with Optuna's journal as the record."""
