"""What `sysid fit` does: it checks the data, proposes candidates, races them and chooses."""
