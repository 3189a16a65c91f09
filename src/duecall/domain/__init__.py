"""The rules, as functions of values. They use no database and no network."""
