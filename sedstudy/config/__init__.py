"""YAML files, the search space and typed options."""
