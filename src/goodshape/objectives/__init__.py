"""What training minimises: losses, priors and penalties over a source of rows."""
