"""Training the networks, and adapting them to one image. No decoder depends on this."""
