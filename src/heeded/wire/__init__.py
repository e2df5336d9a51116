"""The model APIs that agents speak, and a loopback stand-in for the model."""
